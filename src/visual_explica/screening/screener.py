"""Applies screening rules, and fills a list with the candidates that pass."""

from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice

from visual_explica.core.reasons import Reason
from visual_explica.pictures.decoder import UnusableImageError
from visual_explica.pictures.records import Candidate
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.rules import Measurements, Rule


@dataclass(frozen=True)
class Shortlist:
    """Both best first."""

    kept: tuple[Candidate, ...]
    rejected: tuple[Candidate, ...]


class Screener:
    """`suspicions` is asked about a batch of image ids at once, and only if a rule needs it."""

    def __init__(
        self, inspector: Inspector, suspicions: Callable[[Sequence[str]], Mapping[str, Collection[Reason]]]
    ) -> None:
        self._inspector = inspector
        self._suspicions = suspicions

    def judge(
        self, candidates: Iterable[Candidate], rules: Sequence[Rule], *, thorough: bool = False
    ) -> list[Candidate]:
        """Unless `thorough`, OCR is spared for a picture that a cheaper rule has dropped."""
        cheap, costly = ([rule for rule in rules if rule.reads_text is reads] for reads in (False, True))
        batch = list(candidates)
        suspicions = cache(lambda: self._suspicions([each.image_id for each in batch if not each.reasons]))
        judged = [each if each.reasons else self._apply(cheap, each, suspicions) for each in batch]
        self._inspector.read_ahead(each.image_id for each in judged if costly and (thorough or not each.reasons))
        return [self._apply(costly, each, suspicions) if thorough or not each.reasons else each for each in judged]

    def _apply(
        self, rules: Sequence[Rule], candidate: Candidate, suspicions: Callable[[], Mapping[str, Collection[Reason]]]
    ) -> Candidate:
        image_id, inspector = candidate.image_id, self._inspector
        picture = Measurements(
            partial(inspector.appearance, image_id),
            partial(inspector.ocr_text, image_id),
            lambda: suspicions().get(image_id, ()),
        )
        try:
            found = [rule.reason for rule in rules if rule.applies(picture)]
        except UnusableImageError as error:
            return replace(candidate, reasons=(error.reason,))
        return replace(candidate, reasons=(*candidate.reasons, *found))


def make_shortlist(
    screened: Iterable[Candidate],
    size: int,
    avoid: Container[str],
    copies_of: Callable[[str], Sequence[str]],
    *,
    distinct: bool,
    depth: int | None = None,
) -> Shortlist:
    """Returns the first `size` of the screened candidates that have passed, and those before them that have not.

    None is in `avoid` or a copy of one that is, nor if `distinct` a copy of another. It looks at no more than `depth`.
    """
    kept: dict[str, Candidate] = {}
    rejected = []
    for candidate in islice((candidate for candidate in screened if candidate.image_id not in avoid), depth):
        copies = copies_of(candidate.image_id)
        if candidate.reasons:
            rejected.append(candidate)
        elif copies and any(copy in avoid or (distinct and copy in kept) for copy in copies):
            rejected.append(replace(candidate, reasons=(Reason.NEAR_DUPLICATE,)))
        else:
            kept[candidate.image_id] = candidate
        if len(kept) == size:
            break
    return Shortlist(tuple(kept.values()), tuple(rejected))
