"""The one way from a written date to its years."""

import html
import re
import unicodedata
from datetime import UTC, datetime
from functools import lru_cache

from visual_explica.recipes.chronology.dates.chinese import read_chinese
from visual_explica.recipes.chronology.dates.english import read_english
from visual_explica.recipes.chronology.dates.notations import read_notation, read_statement
from visual_explica.recipes.chronology.dates.spans import DateError, Span

_MAX_LENGTH = 400
_HIDDEN = re.compile(r"<(div|span)[^<>]*display: ?none[^<>]*>.*?</\1>", re.DOTALL)
_NO_DATE = re.compile(
    r"\W*(n\.? ?d|s\.? ?d|undated|no date|not dated|(date )?(unknown|not known)( date)?|不詳|不详)?\W*"
)
_CHINESE = re.compile("[\u3400-\u9fff]")


@lru_cache(maxsize=100_000)
def read_date(text: str) -> Span:
    """Raises a `DateError` that gives the cause."""
    marked_up = unicodedata.normalize("NFKC", html.unescape(text)).casefold()
    shown = _plain(_HIDDEN.sub(" ", marked_up)).partition("date qs:")[0].strip()
    if len(shown) > _MAX_LENGTH:
        raise DateError("it is too long for a date")
    # A statement says more exactly what the words say, unless they are about the file.
    stated = None if re.search("upload|scan", shown) else read_statement(_plain(marked_up))
    if not stated and is_no_date(shown):
        raise DateError("it gives no date")
    span = stated or (read_chinese(shown) if _CHINESE.search(shown) else read_notation(shown) or read_english(shown))
    if span.first > datetime.now(UTC).year:
        raise DateError("it lies in the future")
    if span.last > datetime.now(UTC).year + 100:
        raise DateError("it ends in the future")
    return span


def is_no_date(text: str) -> bool:
    return bool(_NO_DATE.fullmatch(text.casefold()))


def _plain(text: str) -> str:
    without_accents = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", re.sub(r"<[^<>]*>", " ", text)))
    return " ".join(re.sub("[\u2010-\u2015\u2212]", "-", without_accents).replace("\u2019", "'").split())
