"""Turns a written date into its years. Every date comes in here, and goes on to the reader for its notation."""

import html
import re
import unicodedata
from datetime import UTC, datetime
from functools import lru_cache

from visual_explica.recipes.chronology.dates.calendars import in_common_era
from visual_explica.recipes.chronology.dates.chinese import read_chinese
from visual_explica.recipes.chronology.dates.english import read_english
from visual_explica.recipes.chronology.dates.notations import as_words, read_notation, read_statements
from visual_explica.recipes.chronology.dates.spans import (
    DEFAULT_CIRCA_YEARS,
    DateError,
    FileDateError,
    Span,
    circa_years,
    hull,
)
from visual_explica.recipes.chronology.dates.translations import in_english
from visual_explica.recipes.chronology.dates.unset import refuse_if_unset

_MAX_LENGTH = 400
_MAX_LENGTH_WITH_MARKUP = 20_000
# '<div style="display: none;">...</div>'
_HIDDEN = re.compile(r"<(div|span)[^<>]*display: ?none[^<>]*>.*?</\1>", re.DOTALL | re.IGNORECASE)
# "<time>", "</div>"
_TAG = re.compile("<[^<>]*>")
# "1938" or "-500". A spreadsheet may also write "1,938" or "1938.0".
_YEAR_CELL = re.compile("(-?[0-9]{1,2}[., ][0-9]{3}|-?[0-9]{1,7})(?:[.,]00?)?")
# "n.d.", "unknown date", "?", or nothing
_NO_DATE = re.compile(
    r"\W*(n\.? ?d|s\.? ?d|undated|no date|not dated|(date )?(unknown|not known)( date)?|不詳|不详)?\W*"
)
# Any Chinese character, such as "清".
_CHINESE = re.compile("[\u3400-\u9fff]")
# A combining accent, such as the macron of "taishō" once it is decomposed.
_ACCENT = re.compile("[\u0300-\u036f]")
# Hyphens, dashes and the minus sign.
_DASH = re.compile("[\u2010-\u2015\u2212]")


@lru_cache(maxsize=100_000)
def read_date(text: str, circa: int = DEFAULT_CIRCA_YEARS) -> Span:
    """Returns the years that surely hold a written date, or raises a `DateError` that gives the cause.

    `circa` is how many years "ca." means either way.
    """
    before = circa_years.set(circa)
    try:
        return _read_date(text)
    finally:
        circa_years.reset(before)


def _read_date(text: str) -> Span:
    shown = _normalized(as_shown(text))
    if len(shown) > _MAX_LENGTH or len(text) > _MAX_LENGTH_WITH_MARKUP:
        raise DateError("it is too long for a date")
    refuse_if_unset(shown)
    # A hidden statement says more exactly what the words say, unless they are about the file.
    stated = None
    if "upload" not in shown and "scan" not in shown:
        without_tags = _TAG.sub(" ", _unescaped(text))
        stated = read_statements(_normalized(without_tags))
    span = _read_with_statement(shown, stated) if stated else _read_words(shown)

    this_year = datetime.now(UTC).year
    if span.first > this_year:
        raise DateError("it lies in the future")
    if span.last > this_year + 100:
        raise DateError("it ends in the future")
    return span


def read_years(first: str, last: str, circa: int = DEFAULT_CIRCA_YEARS) -> Span:
    """Returns the range that a table gives in two cells, or raises a `DateError`.

    Museums count with a year 0. It is taken as 1 BCE at the start of a range, and as 1 CE at the end.
    """
    start = _read_year_cell(first, circa, year_for_zero=-1)
    end = _read_year_cell(last, circa, year_for_zero=1)
    if start.first > end.last:
        raise DateError("it runs backwards")
    return Span(start.first, end.last)


def as_shown(text: str) -> str:
    """Returns a date as a reader sees it: without markup, and without what the markup hides."""
    text = _unescaped(text[:_MAX_LENGTH_WITH_MARKUP])
    text = re.sub("(?i)</?sup>", "", text)  # "19<sup>th</sup>" stays one word.
    text = _HIDDEN.sub(" ", text)
    text = _TAG.sub(" ", text)
    before_statements = re.split("(?i)date qs:", text)[0]
    return " ".join(before_statements.split())


def is_no_date(text: str) -> bool:
    """Returns whether the text is blank, or says that the date is unknown."""
    return bool(_NO_DATE.fullmatch(text.casefold()))


def _read_with_statement(shown: str, stated: Span) -> Span:
    """Returns the span of a date that has both words and a hidden statement, provided that they agree."""
    states_one_year = stated.first == stated.last
    try:
        worded = _read_words(shown)
    except DateError as error:
        if error.bounds and states_one_year:  # "after 1880" stays open, although its statement says 1880.
            raise
        return stated
    if stated.gap(worded) > 0:
        raise DateError(f"its words say {worded}, and its hidden statement {stated}")
    # A statement of one year may be about just one part of the words.
    return hull([stated, worded]) if states_one_year else stated


def _read_words(shown: str) -> Span:
    """Returns the span of the visible text, by the reader for its language or notation."""
    text = as_words(shown)
    if is_no_date(text):
        raise DateError("it gives no date")
    if _CHINESE.search(text):
        return read_chinese(text)
    text = in_common_era(text)
    try:
        return read_notation(text) or read_english(text)
    except DateError as error:
        translated = in_english(text)
        if translated == text or error.bounds or isinstance(error, FileDateError):
            raise
    return read_english(translated)


def _unescaped(text: str) -> str:
    """Returns the text with its HTML entities as characters. Python refuses a number of thousands of digits."""
    return html.unescape(re.sub(r"&#(?=\d{9})", "&amp;#", text))


def _read_year_cell(cell: str, circa: int, year_for_zero: int) -> Span:
    if not cell:
        raise DateError("it is open at one end")
    number = _YEAR_CELL.fullmatch(_normalized(cell))
    if not number:
        return read_date(cell, circa)
    year = int(re.sub("[., ]", "", number[1])) or year_for_zero  # "1,938" -> 1938
    return Span(year, year)


def _normalized(text: str) -> str:
    """Returns the text in lower case, without accents, and with plain dashes, apostrophes and spaces."""
    text = unicodedata.normalize("NFKC", text).casefold()
    text = _ACCENT.sub("", unicodedata.normalize("NFD", text))
    text = _DASH.sub("-", text)
    text = text.replace("\u2019", "'")
    return " ".join(text.split())
