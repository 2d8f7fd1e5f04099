"""Tells a subtitle or a caption that is laid over a picture from a sign in its scene.

A caption is exactly level, stands where players put captions, and reads like speech or like an instruction. A sign may
be one or two of those, and is seldom all three. `benchmarks/subtitles.py` has the cases on which this was tuned.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from visual_explica.screening.ocr import OcrText, Place
from visual_explica.screening.text_cues import fold

# The detector's box around a level line is tilted by up to this many degrees, and more around a short one.
_MAX_TILT = 2.5
_MAX_TILT_IF_SHORT = 6
_SHORT = 10
# How far from the picture's middle a centred line may be, and where the edges' bands end, as shares of the picture.
_MAX_OFF_CENTRE = 0.04
_BOTTOM_BAND = 0.75
_TOP_BAND = 0.2
_SUBTITLE_BAND = 0.87
_MAX_INDENT = 0.06

# The words of a clause. Names and signs have articles and prepositions, and seldom these.
_CLAUSE_WORDS = frozenset(
    """i you he she it we they me him her us them my your this that these those there here what when where why how who
    is are was were am be been do does did has have had will would can could should must not so now then too very just
    i'm i've i'll it's that's he's she's we're you're they're there's let's don't doesn't didn't can't won't isn't
    oh okay ok well because if until""".split()  # noqa: SIM905
)
_ENDS_LIKE_SPEECH = re.compile(r"[^\W\d]{2}[.!?\u2026\u3002]+\W*$|^[\[(].*[\])]$")
_CREDIT_OR_ADDRESS = re.compile(r"\u00a9|\(c\)|copyright|www\.|https?:|\w\.(com|org|net|de|uk)\b|@")
# These scripts have no spaces, and a word is about two of their characters.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


@dataclass(frozen=True)
class _Line:
    text: str
    place: Place

    @property
    def is_level(self) -> bool:
        return abs(self.place.tilt) <= (_MAX_TILT_IF_SHORT if len(self.text) < _SHORT else _MAX_TILT)

    @property
    def is_centred(self) -> bool:
        return abs((self.place.left + self.place.right) / 2 - 0.5) <= _MAX_OFF_CENTRE

    @property
    def is_low(self) -> bool:
        return self.place.bottom >= _BOTTOM_BAND

    @property
    def is_high(self) -> bool:
        return self.place.top <= _TOP_BAND


def has_caption(ocr_text: OcrText) -> bool:
    """Says whether any of the text is a caption."""
    return any(_is_caption(line) for line in _level_lines(ocr_text))


def _level_lines(ocr_text: OcrText) -> Iterator[_Line]:
    """Yields the lines that are level. The detector may have cut one into pieces, which are joined again."""
    pieces = [_Line(text, place) for text, place in zip(ocr_text.lines, ocr_text.places, strict=True)]
    pieces = sorted((piece for piece in pieces if piece.is_level), key=lambda piece: piece.place.left)
    while pieces:
        line = pieces.pop(0)
        for piece in list(pieces):
            if _continues(line.place, piece.place):
                pieces.remove(piece)
                line = _Line(f"{line.text} {piece.text}", replace(line.place, right=piece.place.right))
        yield line


def _continues(line: Place, piece: Place) -> bool:
    height = line.bottom - line.top
    is_in_row = abs(piece.top - line.top) < height / 3 and abs(piece.bottom - line.bottom) < height / 3
    return is_in_row and piece.left - line.right < height


def _is_caption(line: _Line) -> bool:
    """The nearer a line stands to where subtitles do, the less it needs to read like one."""
    if _CREDIT_OR_ADDRESS.search(fold(line.text)):
        return False
    words = re.findall(r"[^\W\d_]+(?:'[a-z]+)?", fold(line.text))
    length = len(words) + len(_UNSPACED.findall(line.text)) // 2
    ends_like_speech = bool(_ENDS_LIKE_SPEECH.search(line.text))
    has_clause = length >= 2 and not _CLAUSE_WORDS.isdisjoint(words)
    signs_of_speech = sum((ends_like_speech, has_clause, _is_running_text(line.text), length >= 5))
    if line.is_centred and line.place.bottom >= _SUBTITLE_BAND and length >= 3:
        return True
    if line.is_centred and (line.is_low or line.is_high):
        return signs_of_speech >= 1
    if line.is_low and line.place.left <= _MAX_INDENT and ends_like_speech:
        return True
    return signs_of_speech >= 2 and (line.is_centred or line.is_low or line.is_high)


def _is_running_text(text: str) -> bool:
    """Says whether the words after the first are mostly in lower case. A sign has capitals, or one for each word."""
    later_words = re.findall(r"[^\W\d_]{2,}", text)[1:]
    lower = [word for word in later_words if word.islower() and word not in ("and", "of", "the", "by", "de")]
    return bool(lower) and 2 * len(lower) >= len(later_words)
