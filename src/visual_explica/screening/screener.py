"""Applies screening rules, and fills a list with the candidates that pass."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice

from visual_explica.core.reasons import Reason
from visual_explica.core.threads import in_parallel
from visual_explica.pictures.decoder import UnusableImageError
from visual_explica.pictures.records import Candidate
from visual_explica.screening.duplicates import Fingerprints
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.rules import Measurements, Rule


@dataclass(frozen=True)
class Shortlist:
    """Both best first."""

    kept: tuple[Candidate, ...]
    rejected: tuple[Candidate, ...]


class Screener:
    """`suspicions` is asked about an image id only if a rule needs it."""

    def __init__(self, inspector: Inspector, suspicions: Callable[[str], Collection[Reason]]) -> None:
        self._inspector = inspector
        self._suspicions = cache(suspicions)

    def judge(
        self, candidates: Iterable[Candidate], rules: Sequence[Rule], *, thorough: bool = False
    ) -> list[Candidate]:
        """Unless `thorough`, OCR is spared for a picture that a cheaper rule has dropped."""
        cheap, costly = ([rule for rule in rules if rule.reads_text is reads] for reads in (False, True))
        return in_parallel(
            lambda each: self._apply(costly, each) if thorough or not each.reasons else each,
            [self._apply(cheap, candidate) for candidate in candidates],
        )

    def shortlist(
        self, ranking: Iterable[Candidate], rules: Sequence[Rule], size: int, avoid: Collection[str], *, distinct: bool
    ) -> Shortlist:
        """The first `size` that pass. None is in `avoid` or a copy of one that is, nor if `distinct` of another."""
        kept: list[Candidate] = []
        rejected: list[Candidate] = []
        avoided = Fingerprints(list(self._inspector.fingerprints(avoid).values()))
        unjudged = (candidate for candidate in ranking if candidate.image_id not in avoid)
        while batch := self.judge(islice(unjudged, size - len(kept)), rules):
            for candidate in batch:
                if not candidate.reasons and self._is_copy(candidate, kept if distinct else [], avoided):
                    candidate = replace(candidate, reasons=(Reason.NEAR_DUPLICATE,))
                (rejected if candidate.reasons else kept).append(candidate)
        return Shortlist(tuple(kept), tuple(rejected))

    def _apply(self, rules: Sequence[Rule], candidate: Candidate) -> Candidate:
        image_id, inspector = candidate.image_id, self._inspector
        picture = Measurements(
            partial(inspector.appearance, image_id),
            partial(inspector.reading, image_id),
            partial(self._suspicions, image_id),
        )
        try:
            found = [rule for rule in rules if rule.applies(picture)]
        except UnusableImageError as error:
            return replace(candidate, reasons=(error.reason,))
        reasons, flags = ([rule.reason for rule in found if rule.only_flags is flagging] for flagging in (False, True))
        return replace(candidate, reasons=(*candidate.reasons, *reasons), flags=(*candidate.flags, *flags))

    def _is_copy(self, candidate: Candidate, rivals: list[Candidate], avoided: Fingerprints) -> bool:
        fingerprint, *others = (self._inspector.appearance(each.image_id).fingerprint for each in (candidate, *rivals))
        return bool(avoided.copies_of(fingerprint) or Fingerprints(others).copies_of(fingerprint))
