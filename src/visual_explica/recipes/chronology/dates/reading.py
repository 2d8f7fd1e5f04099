"""The one way from a written date to its years."""

import html
import re
import unicodedata
from datetime import UTC, datetime
from functools import lru_cache

from visual_explica.recipes.chronology.dates.chinese import read_chinese
from visual_explica.recipes.chronology.dates.english import read_english
from visual_explica.recipes.chronology.dates.notations import as_words, read_notation, read_statements
from visual_explica.recipes.chronology.dates.spans import DateError, Span, hull

_MAX_LENGTH = 400
_HIDDEN = re.compile(r"<(div|span)[^<>]*display: ?none[^<>]*>.*?</\1>", re.DOTALL | re.IGNORECASE)
# A spreadsheet may write 1,938 or 1938.0.
_YEAR_CELL = re.compile("(-?[0-9]{1,2}[., ][0-9]{3}|-?[0-9]{1,7})(?:[.,]00?)?")
_TAG = re.compile("<[^<>]*>")
_NO_DATE = re.compile(
    r"\W*(n\.? ?d|s\.? ?d|undated|no date|not dated|(date )?(unknown|not known)( date)?|不詳|不详)?\W*"
)
_CHINESE = re.compile("[\u3400-\u9fff]")


@lru_cache(maxsize=100_000)
def read_date(text: str) -> Span:
    """Raises a `DateError` that gives the cause."""
    shown = _folded(as_shown(text))
    if len(shown) > _MAX_LENGTH:
        raise DateError("it is too long for a date")
    # A statement says more exactly what the words say, unless they are about the file.
    stated = None if re.search("upload|scan", shown) else read_statements(_folded(_TAG.sub(" ", html.unescape(text))))
    try:
        worded = _read_words(as_words(shown))
    except DateError as error:
        if not stated or (error.bounds and stated.first == stated.last):
            raise
        worded = stated
    if (span := stated or worded).gap(worded) > 0:
        raise DateError(f"its words say {worded}, and its hidden statement {span}")
    span = hull([span, worded]) if span.first == span.last else span  # It may be of just one part of the words.
    if span.first > datetime.now(UTC).year:
        raise DateError("it lies in the future")
    if span.last > datetime.now(UTC).year + 100:
        raise DateError("it ends in the future")
    return span


def as_shown(text: str) -> str:
    """Without markup, and without what that hides."""
    visible = _TAG.sub(" ", _HIDDEN.sub(" ", re.sub("(?i)</?sup>", "", html.unescape(text))))
    return " ".join(re.split("(?i)date qs:", visible)[0].split())


def _read_words(text: str) -> Span:
    if is_no_date(text):
        raise DateError("it gives no date")
    return read_chinese(text) if _CHINESE.search(text) else read_notation(text) or read_english(text)


def is_no_date(text: str) -> bool:
    return bool(_NO_DATE.fullmatch(text.casefold()))


def _folded(text: str) -> str:
    plain = unicodedata.normalize("NFD", unicodedata.normalize("NFKC", text).casefold())
    without_accents = re.sub("[\u0300-\u036f]", "", plain)
    return " ".join(re.sub("[\u2010-\u2015\u2212]", "-", without_accents).replace("\u2019", "'").split())


def read_years(first: str, last: str) -> Span:
    """A range that a table gives in two cells. Museums count with a year 0, which is taken to be on either side."""

    def year(cell: str, zero: int) -> Span:
        if not cell:
            raise DateError("it is open at one end")
        if found := _YEAR_CELL.fullmatch(_folded(cell)):
            number = int(re.sub("[., ]", "", found[1])) or zero
            return Span(number, number)
        return read_date(cell)

    start, end = year(first, -1), year(last, 1)
    if start.first > end.last:
        raise DateError("it runs backwards")
    return Span(start.first, end.last)
