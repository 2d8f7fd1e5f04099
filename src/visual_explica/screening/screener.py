"""Applies the screening rules, and fills a sentence's list with the candidates that pass."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import cached_property
from itertools import islice

from visual_explica.core.reasons import Reason
from visual_explica.core.threads import in_parallel
from visual_explica.pictures.decoder import UnusableImageError
from visual_explica.pictures.records import Candidate, Shortlist
from visual_explica.recipes.explica.settings import ScreeningConfig
from visual_explica.screening.duplicates import Fingerprint, Fingerprints
from visual_explica.screening.inspector import Appearance, Inspector
from visual_explica.screening.ocr import Reading
from visual_explica.screening.text_rules import has_time_cue, is_mostly_text, spells_out
from visual_explica.screening.zero_shot import Vectors, ZeroShot


class Screener:
    """`embedding` gives an image id's vector. It and `zero_shot` are called only if a rule needs them."""

    def __init__(
        self,
        config: ScreeningConfig,
        inspector: Inspector,
        embedding: Callable[[str], Vectors],
        zero_shot: Callable[[], ZeroShot],
    ) -> None:
        self._config = config
        self._inspector = inspector
        self._embedding = embedding
        self._make_zero_shot = zero_shot

    def judge(
        self, candidates: Iterable[Candidate], sentence: str | None, *, thorough: bool = False
    ) -> list[Candidate]:
        """Unless `thorough`, OCR is spared for a picture that a cheaper rule has dropped."""
        return in_parallel(
            lambda each: self._judge_text(each, sentence) if thorough or not each.reasons else each,
            [self._judge_looks(candidate) for candidate in candidates],
        )

    def shortlist(
        self, sentence: str, ranking: Iterable[Candidate], size: int, avoid: Collection[str] = ()
    ) -> Shortlist:
        """The first `size` that pass, none of them in `avoid` or a copy of one that is."""
        kept: list[Candidate] = []
        rejected: list[Candidate] = []
        avoided = Fingerprints(list(self._inspector.fingerprints(avoid).values()))
        unjudged = (candidate for candidate in ranking if candidate.image_id not in avoid)
        while batch := self.judge(islice(unjudged, size - len(kept)), sentence):
            for candidate in batch:
                if not candidate.reasons and self._is_copy(candidate, kept, avoided):
                    candidate = replace(candidate, reasons=(Reason.NEAR_DUPLICATE,))
                (rejected if candidate.reasons else kept).append(candidate)
        return Shortlist(tuple(kept), tuple(rejected))

    def _judge_looks(self, candidate: Candidate) -> Candidate:
        try:
            faults = self._appearance_faults(self._inspector.appearance(candidate.image_id))
            dropping, flags = self._suspicions(candidate.image_id)
        except UnusableImageError as error:
            return replace(candidate, reasons=(error.reason,))
        return replace(candidate, reasons=(*faults, *dropping), flags=tuple(flags))

    def _judge_text(self, candidate: Candidate, sentence: str | None) -> Candidate:
        try:
            faults = self._text_faults(self._inspector.reading(candidate.image_id), sentence)
        except UnusableImageError as error:
            return replace(candidate, reasons=(error.reason,))
        return replace(candidate, reasons=(*candidate.reasons, *faults))

    def _is_copy(self, candidate: Candidate, kept: list[Candidate], avoided: Fingerprints) -> bool:
        fingerprint = self._fingerprint(candidate.image_id)
        rivals = [self._fingerprint(each.image_id) for each in kept] if self._config.near_duplicates else []
        return bool(avoided.copies_of(fingerprint) or Fingerprints(rivals).copies_of(fingerprint))

    def _fingerprint(self, image_id: str) -> Fingerprint:
        return self._inspector.appearance(image_id).fingerprint

    def _appearance_faults(self, appearance: Appearance) -> list[Reason]:
        shorter, longer = sorted((appearance.width, appearance.height))
        faults = {
            Reason.TOO_SMALL: shorter < self._config.min_side,
            Reason.TOO_LONG: longer > shorter * self._config.max_aspect_ratio,
            Reason.MONOCHROME: self._config.monochrome and appearance.color.is_monochrome,
        }
        return [reason for reason, found in faults.items() if found]

    def _text_faults(self, reading: Reading, sentence: str | None) -> list[Reason]:
        if not reading.lines:
            return []
        faults = {
            Reason.TIME_CUE: self._config.time_cues and has_time_cue(reading.lines),
            Reason.SENTENCE_LEAK: self._config.sentence_leak and sentence and spells_out(reading.lines, sentence),
            Reason.MOSTLY_TEXT: is_mostly_text(reading.lines, reading.area, self._config.max_text_area),
            Reason.HAS_TEXT: self._config.strict_text,
        }
        return [reason for reason, found in faults.items() if found]

    def _suspicions(self, image_id: str) -> tuple[list[Reason], list[Reason]]:
        """Those that drop the picture, and those that only flag it."""
        enabled = {Reason.NOT_A_PHOTO: self._config.not_a_photo, Reason.UNSAFE: self._config.unsafe}
        if not any(enabled.values()):
            return [], []
        found = [reason for reason in self._zero_shot.suspicions(self._embedding(image_id)) if enabled[reason]]
        return (found, []) if self._zero_shot.is_calibrated else ([], found)

    @cached_property
    def _zero_shot(self) -> ZeroShot:
        return self._make_zero_shot()
