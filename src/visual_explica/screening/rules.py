"""The rules that a recipe can list: measurements in, a reason or nothing out."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from visual_explica.core.reasons import Reason
from visual_explica.screening.captions import has_caption
from visual_explica.screening.inspector import Appearance
from visual_explica.screening.ocr import OcrText
from visual_explica.screening.text_cues import has_time_cue, is_mostly_text


@dataclass(frozen=True)
class Measurements:
    """Of one picture. Each is taken when a rule first asks for it."""

    appearance: Callable[[], Appearance]
    ocr_text: Callable[[], OcrText]
    suspicions: Callable[[], Collection[Reason]]


@dataclass(frozen=True)
class Rule:
    """A rule that `reads_text` costs OCR."""

    reason: Reason
    applies: Callable[[Measurements], bool]
    reads_text: bool = False


def too_small(min_side: int) -> Rule:
    return Rule(Reason.TOO_SMALL, lambda picture: min(picture.appearance().size) < min_side)


def too_long(max_ratio: float) -> Rule:
    def applies(picture: Measurements) -> bool:
        shorter, longer = sorted(picture.appearance().size)
        return longer > shorter * max_ratio

    return Rule(Reason.TOO_LONG, applies)


def suspected(reason: Reason) -> Rule:
    """For `not_a_photo` and `unsafe`."""
    return Rule(reason, lambda picture: reason in picture.suspicions())


def text_rule(reason: Reason, applies: Callable[[OcrText], bool]) -> Rule:
    """It is asked only of a picture that has text."""
    return Rule(reason, lambda picture: bool(picture.ocr_text().lines) and applies(picture.ocr_text()), reads_text=True)


def mostly_text(max_area: float) -> Rule:
    return text_rule(Reason.MOSTLY_TEXT, lambda ocr_text: is_mostly_text(ocr_text.lines, ocr_text.area, max_area))


MONOCHROME = Rule(Reason.MONOCHROME, lambda picture: picture.appearance().color.is_monochrome)
TIME_CUE = text_rule(Reason.TIME_CUE, lambda ocr_text: has_time_cue(ocr_text.lines))
HAS_TEXT = text_rule(Reason.HAS_TEXT, lambda _: True)
CAPTION = text_rule(Reason.CAPTION, has_caption)
