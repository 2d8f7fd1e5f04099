"""Reads dates written for machines: ISO 8601, EDTF, and the statements that Wikimedia Commons hides beside its dates.

EDTF is the Extended Date/Time Format of libraries. All patterns here are for text in lower case.
"""

import re
from collections.abc import Sequence

from visual_explica.recipes.chronology.dates.spans import DateError, Span, UnsetDateError, between, hull, roughly

# "t11:11:40z", " 10:00", or nothing
_TIME = r"(?:[t ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?(?:z|utc|[+-]\d\d:?\d\d))?)?"
# Two digits, or "xx" if they are unknown.
_MONTH = r"(?:0\d|1[0-2]|xx)"
_DAY = r"(?:[0-2]\d|3[01]|xx)"
# "1938-05-12", "159x", "0275~", "-0030". The groups are the sign and the year.
_EDTF = re.compile(
    rf"[~?%]?([+-]?)(\d{{4}}|\d{{3}}[xu]|\d\d[xu]{{2}})[~?%]?(?:[-:]{_MONTH}(?:[-:]{_DAY})?)?{_TIME}[~?%]?"
)
# "[1667..1672, 1680]"
_EDTF_LIST = re.compile(r"[\[{](.+)[\]}]")
_APPROXIMATE_MARKS = "~?%"
_OPEN_ENDS = ("", "..", "open", "unknown")
# "19380512"
_COMPACT = re.compile(r"(1[89]\d\d|20\d\d)(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])")

# "date qs:p571,+1960-00-00t00:00:00z/8"
_STATEMENT = re.compile(r"date qs:p\d*,(\S+)")
# "+1960-00-00t00:00:00z/8". The groups are the year and its precision.
_STATED_TIME = r"([+-]\d{1,16})-\d\d-\d\dt[\d:]+z/(\d\d?)"
# Wikidata's properties for the earliest date or start, and for the latest date or end; and its item for "circa".
_FROM = "p(?:1319|580)"
_TO = "p(?:1326|582)"
_CIRCA = "q5727902"
# The qualifiers that may follow a stated time: ",p1480,q5727902" for "circa", and ",p4241,q..." to refine the date.
_KNOWN_QUALIFIERS = re.compile(rf"(,p1480,{_CIRCA}|,p4241,q\d+)*")

# The "|1900" of "{{circa|1900}}".
_ARGUMENT = r"\|([\d-]+)"
_OTHER_DATE = r"other[ _]date\|"
# Each is a pattern for what stands between a template's braces, and its wording.
_TEMPLATES = (
    # {{taken on|2011-05-03}}
    (rf"(?:taken (?:on|in)|according to exif data|isodate){_ARGUMENT}(?: [\d:]+)?(?:\|\w+=[^|{{}}]*)*", r"\1"),
    # {{circa|1900}}
    (rf"(?:{_OTHER_DATE})?(?:circa|ca|c|~){_ARGUMENT}", r"ca \1"),
    # {{circa|1900|1910}}
    (rf"(?:{_OTHER_DATE})?(?:circa|ca|c|~){_ARGUMENT}{_ARGUMENT}", r"ca \1 to \2"),
    # {{other date|between|1900|1910}}
    (rf"(?:{_OTHER_DATE})?(?:between|-|or|from-until){_ARGUMENT}{_ARGUMENT}", r"\1 to \2"),
    # {{other date|before|1900}}
    (rf"(?:{_OTHER_DATE})?(before|after){_ARGUMENT}", r"\1 \2"),
    # {{other date|decade|1960}}
    (rf"{_OTHER_DATE}(?:decade|s){_ARGUMENT}", r"\1s"),
    # {{other date|century|17}}
    (rf"{_OTHER_DATE}century{_ARGUMENT}", r"\1th century"),
)


def read_notation(text: str) -> Span | None:
    """Returns the span of a lower-case date in ISO 8601 or EDTF, or None if it is in neither."""
    compact = _COMPACT.fullmatch(text)
    if compact:
        year = int(compact[1])
        return Span(year, year)
    listed = _EDTF_LIST.fullmatch(text)
    if listed:
        members = listed[1].split(",")
        return _hull_if_all_read([_read_interval(member.strip().split("..")) for member in members])
    # 1404-10 may be a month or a range of years, which `read_english` allows for.
    if re.fullmatch(r"\d{4}-\d\d", text):
        return None
    return _read_interval(text.split("/"))


def as_words(text: str) -> str:
    """Returns a lower-case text with the commonest of Commons' date templates rewritten in English."""
    for pattern, words in _TEMPLATES:
        text = re.sub(r" ?\| ?", "|", text)  # "circa | 1900" -> "circa|1900"
        text = re.sub(rf"{{{{ ?{pattern} ?}}}}", words, text)
    return text


def read_statements(text: str) -> Span | None:
    """Returns the span of a lower-case text's hidden statements, or None if it has none or any is not understood."""
    return _hull_if_all_read([_read_statement(statement) for statement in _STATEMENT.findall(text)])


def _hull_if_all_read(spans: Sequence[Span | None]) -> Span | None:
    if not spans or not all(spans):
        return None
    return hull(span for span in spans if span)


def _read_statement(statement: str) -> Span | None:
    start = re.search(f"{_FROM},{_STATED_TIME}", statement)
    end = re.search(f"{_TO},{_STATED_TIME}", statement)
    if start and end:
        span = between(_stated_span(start), _stated_span(end))
    elif start or end:
        raise DateError("it is open at one end")
    else:
        time = re.match(_STATED_TIME, statement)
        if not time or not _KNOWN_QUALIFIERS.fullmatch(statement[time.end() :]):
            return None
        span = _stated_span(time)
    return roughly(span) if _CIRCA in statement else span


def _stated_span(time: re.Match[str]) -> Span:
    """Returns the span of a match of `_STATED_TIME`. Precision is 9 for a year, 8 for a decade and 7 for a century."""
    signed_year, precision = time.groups()
    year = abs(int(signed_year))
    if year == 0:
        raise UnsetDateError(year)
    size = 10 ** max(0, 9 - int(precision))
    if size <= 10:
        first = year // size * size
        last = first + size - 1
    else:
        # A round century may be named by its first year or by its last.
        first = (year - 1) // size * size
        last = (year // size + 1) * size
    first = max(1, first)  # There is no year 0.
    return Span(-last, -first) if signed_year.startswith("-") else Span(first, last)


def _read_interval(ends: Sequence[str]) -> Span | None:
    """Returns the span of one EDTF date, or of the interval between two. Anything else gives None."""
    spans = [_read_edtf(end) for end in ends]
    if len(ends) == 2 and any(spans) and any(end in _OPEN_ENDS for end in ends):
        raise DateError("it is open at one end")
    if len(spans) <= 2 and spans[0] and spans[-1]:
        return between(spans[0], spans[-1])
    return None


def _read_edtf(text: str) -> Span | None:
    found = _EDTF.fullmatch(text)
    if not found:
        return None
    sign, year = found.groups()
    # An "x" or a "u" is an unknown digit, so "159x" is 1590 to 1599.
    lowest = int(re.sub("[xu]", "0", year))
    highest = int(re.sub("[xu]", "9", year))
    if sign == "-":  # noqa: SIM108
        # EDTF's year -30 is 31 BCE, and many who write it mean 30.
        span = Span(-highest - 1, -max(lowest, 1))
    else:
        # Its year 0 is 1 BCE.
        span = Span(lowest or -1, highest or -1)
    is_approximate = any(mark in text for mark in _APPROXIMATE_MARKS)
    return roughly(span) if is_approximate else span
