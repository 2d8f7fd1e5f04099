"""Reads years, decades, centuries and their parts, and ranges of these, such as "late 18th-early 19th century".

A range is one or more terms, joined by words such as "to". Its text has been through `english_rewrites.standardize`.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import reduce
from itertools import pairwise

from visual_explica.recipes.chronology.dates.spans import DateError, Span, between, hull, roughly

# How many of each make a whole century.
FRACTIONS = {"half": 2, "third": 3, "quarter": 4, "decade": 10}
# What stands between two terms, as in "1847-56" and "1645 or 1646".
JOINT = re.compile(r" ?(?:- ?to|-|/|\bto\b|\bor\b|\band\b|\buntil\b) ?")

# Where in a century each word points, as shares of it. These loose words get more room than anyone gives them.
_PARTS = {
    "early": (0, 0.4),
    "beginning": (0, 0.3),
    "start": (0, 0.3),
    "mid": (0.25, 0.75),
    "middle": (0.25, 0.75),
    "late": (0.6, 1),
    "end": (0.7, 1),
}
# "ca", "probably"
_ABOUT = r"(?:circa|ca|c|about|around|approximately|approx|probably|possibly|perhaps|likely|presumably)\b"
# "early", "2th half", "last quarter"
_PART = rf"(?P<part>{'|'.join(_PARTS)}|(?:\d+th|last|final) (?:{'|'.join(FRACTIONS)}))"
# "ca 1810", "early 5th century bce", "1890s", "winter 1942?"
_TERM = re.compile(
    rf"(?P<about>(?:{_ABOUT} ?)*)(?P<era_first>ce )?(?:{_PART} ?)?"
    r"(?:(?P<ordinal>\d\d?)th(?: (?P<unit>century|millennium))?|(?P<decade>\d{1,3}0)s"
    r"|(?P<winter>winter )?(?P<year>\d+))?"
    r"(?: ?(?P<era>bce|ce))?(?P<doubt> ?\?)?"
)


@dataclass
class _Term:
    """The groups of a match of `_TERM`. `era_first` is a "ce" before the number, and `era` a "bce" or "ce" after it."""

    about: str | None
    era_first: str | None
    part: str | None
    ordinal: str | None
    unit: str | None
    decade: str | None
    winter: str | None
    year: str | None
    era: str | None
    doubt: str | None

    @property
    def has_era(self) -> bool:
        return bool(self.era or self.era_first)

    @property
    def digits(self) -> str:
        return self.decade or self.year or ""


def read_range(text: str) -> Span:
    """Returns the span of one term or a range of them, or raises a `DateError`."""
    terms = [_parse_term(part) for part in JOINT.split(text)]
    _fill_in_terms(terms)
    spans = [_span_of(terms[0], previous=None)]
    for term in terms[1:]:
        spans.append(_span_of(term, previous=spans[-1]))
    span = hull(spans) if " or " in text else reduce(between, spans)
    is_approximate = any(term.about or term.doubt for term in terms)
    return roughly(span) if is_approximate else span


def _parse_term(text: str) -> _Term:
    found = _TERM.fullmatch(text)
    if not found:
        raise DateError("it is not a date that is understood")
    return _Term(**found.groupdict())


def _fill_in_terms(terms: Sequence[_Term]) -> None:
    """Gives each term what the range says only once.

    What only the last term says, such as "century" or "BCE", holds for those before it. A "CE" that opens the range
    holds for those after it.
    """
    for term, following in reversed(list(pairwise(terms))):
        if term.part and not (term.ordinal or term.digits):  # The "mid" of "mid to late 19th century".
            term.ordinal = following.ordinal
            term.decade = following.decade
            term.year = following.year
        term.unit = term.unit or following.unit
        if not term.has_era:
            if following.era == "bce" or not following.era_first:
                term.era = following.era
        elif term.era == "bce" and not following.has_era:
            raise DateError("it does not say whether its end is before the common era")
    for term in terms[1:]:
        term.era_first = term.era_first or terms[0].era_first


def _span_of(term: _Term, previous: Span | None) -> Span:
    """Returns the span of one term. `previous` is that of the term before it."""
    digits = term.digits
    if term.ordinal and term.unit and int(term.ordinal):
        # Collections differ on whether 1900 ends one century or begins the next, so it is in both.
        size = 100 if term.unit == "century" else 1000
        last = int(term.ordinal) * size
        first = last - size
    elif previous and _is_abbreviated(term, previous):
        year = _complete_year(digits, previous.first)
        if year is None:
            return previous
        first = year
        last = year + 9 if term.decade else year
    elif digits and int(digits) and (len(digits) in (3, 4) or term.has_era):
        first = last = int(digits)
        if term.decade:
            last += 9 if first % 100 else 99  # "1800s" is the century.
    else:
        raise DateError("it is not a date that is understood")
    if term.era == "bce":
        return _adjusted(term, -last, -first)
    return _adjusted(term, first, last)


def _adjusted(term: _Term, first: int, last: int) -> Span:
    """Returns these years narrowed to the term's part, such as "late", or widened for a winter."""
    if term.part and last > first:
        low, high = _shares_of(term.part)
        if term.decade in ("1900", "2000"):  # These are as often the decade as the century.
            low = 0
        length = last - first
        last = math.ceil(first + high * length)
        first = math.floor(first + low * length)
    if term.winter:  # It may have begun the year before, or ended the year after.
        first -= 1
        last += 1
    return Span(first or 1, last or -1)  # There is no year 0.


def _is_abbreviated(term: _Term, previous: Span) -> bool:
    """Returns whether the term gives only the last digits of a year, as the 56 of 1847-56 does."""
    if term.era == "bce" or previous.first <= 0:
        return False
    return 0 < len(term.digits) < len(str(previous.first))


def _complete_year(digits: str, previous: int) -> int | None:
    """Returns the year that 1847-56 ends in, or None if the digits can only be a month, as in 1910-08."""
    size: int = 10 ** len(digits)
    year = previous // size * size + int(digits)
    if previous <= year <= datetime.now(UTC).year:
        return year
    if year < previous and year + size - previous <= size // 3:  # 1899-01 ends in the next century.
        return year + size
    is_month = len(digits) <= 2 and 1 <= int(digits) <= 12
    if is_month:
        return None
    raise DateError("it runs backwards")


def _shares_of(part: str) -> tuple[float, float]:
    """Returns where a part such as "late" or "2th half" begins and ends, as shares of the whole."""
    if part in _PARTS:
        return _PARTS[part]
    ordinal, fraction = part.split()
    count = FRACTIONS[fraction]
    number = count if ordinal in ("last", "final") else int(ordinal.removesuffix("th"))
    if not 1 <= number <= count:
        raise DateError(f"there is no such {fraction}")
    return (number - 1) / count, number / count
