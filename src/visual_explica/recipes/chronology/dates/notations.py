"""Dates written for machines: ISO 8601, EDTF, and the statements that Wikimedia Commons hides beside its dates."""

import re
from collections.abc import Sequence

from visual_explica.recipes.chronology.dates.spans import DateError, Span, between, hull, roughly

_TIME = r"(?:[t ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?(?:z|utc|[+-]\d\d:?\d\d))?)?"
_MONTH, _DAY = "(?:0\\d|1[0-2]|xx)", "(?:[0-2]\\d|3[01]|xx)"
_EDTF = re.compile(
    rf"[~?%]?([+-]?)(\d{{4}}|\d{{3}}[xu]|\d\d[xu]{{2}})[~?%]?(?:[-:]{_MONTH}(?:[-:]{_DAY})?)?{_TIME}[~?%]?"
)
_COMPACT = re.compile(r"(1[89]\d\d|20\d\d)(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])")
_STATEMENT = re.compile(r"date qs:p\d*,(\S+)")
_STATED_TIME = r"([+-]\d+)-\d\d-\d\dt[\d:]+z/(\d+)"
# Wikidata's properties for the earliest date or start, and for the latest date or end; and its item for "circa".
_FROM, _TO, _CIRCA = "p(?:1319|580)", "p(?:1326|582)", "q5727902"
_CELL, _OTHER = r"\|([\d-]+)", "other[ _]date\\|"
_TEMPLATES = (
    (rf"(?:taken (?:on|in)|according to exif data|isodate){_CELL}(?: [\d:]+)?(?:\|\w+=[^|{{}}]*)*", r"\1"),
    (rf"(?:{_OTHER})?(?:circa|ca|c|~){_CELL}", r"ca \1"),
    (rf"(?:{_OTHER})?(?:circa|ca|c|~){_CELL}{_CELL}", r"ca \1 to \2"),
    (rf"(?:{_OTHER})?(?:between|-|or|from-until){_CELL}{_CELL}", r"\1 to \2"),
    (rf"(?:{_OTHER})?(before|after){_CELL}", r"\1 \2"),
    (rf"{_OTHER}(?:decade|s){_CELL}", r"\1s"),
    (rf"{_OTHER}century{_CELL}", r"\1th century"),
)
# What a clock says that was never set.
_UNSET = re.compile(r"(0000\b.*|0001-01-01.*|(1970|1904|1980|2000)[-:]01[-:]01[t ]00:00(:00)?z?)")


def read_notation(text: str) -> Span | None:
    """None if it is in none of these notations. `text` is in lower case."""
    if _UNSET.fullmatch(text):
        raise DateError("it is what a clock or a database says when it has no date")
    if found := _COMPACT.fullmatch(text):
        return Span(int(found[1]), int(found[1]))
    if listed := re.fullmatch(r"[\[{](.+)[\]}]", text):
        spans = [_interval(each.strip().split("..")) for each in listed[1].split(",")]
        return hull(filter(None, spans)) if all(spans) else None
    # 1404-10 may be a month or a range of years, which the reader of words allows for.
    return None if re.fullmatch(r"\d{4}-\d\d", text) else _interval(text.split("/"))


def as_words(text: str) -> str:
    """Rewrites the commonest of Commons' date templates. `text` is in lower case."""
    for pattern, words in _TEMPLATES:
        text = re.sub(rf"{{{{ ?{pattern} ?}}}}", words, re.sub(r" ?\| ?", "|", text))
    return text


def read_statements(text: str) -> Span | None:
    spans = list(map(_statement, _STATEMENT.findall(text)))
    return hull(filter(None, spans)) if spans and all(spans) else None


def _statement(statement: str) -> Span | None:
    start, end = (re.search(f"{name},{_STATED_TIME}", statement) for name in (_FROM, _TO))
    if bool(start) != bool(end):
        raise DateError("it is open at one end")
    if start and end:
        span = between(_stated(start), _stated(end))
    elif (main := re.match(_STATED_TIME, statement)) and re.fullmatch(
        rf"(,p1480,{_CIRCA}|,p4241,q\d+)*", statement[main.end() :]
    ):
        span = _stated(main)
    else:
        return None
    return roughly(span) if _CIRCA in statement else span


def _stated(found: re.Match[str]) -> Span:
    """Its precision is 9 for a year, 8 for a decade and 7 for a century."""
    year, size = abs(int(found[1])), 10 ** max(0, 9 - int(found[2]))
    # A round century may be named by its first year or by its last.
    first, last = (
        (max(1, (year - 1) // size * size), (year // size + 1) * size) if size > 10 else (year // size * size,) * 2
    )
    last += 9 * (size == 10)
    return Span(-last, -first) if found[1].startswith("-") else Span(first, last)


def _interval(ends: Sequence[str]) -> Span | None:
    spans = [_edtf(end) for end in ends]
    if len(ends) == 2 and any(spans) and {"", "..", "open", "unknown"} & set(ends):
        raise DateError("it is open at one end")
    return between(spans[0], spans[-1]) if spans[0] and spans[-1] and len(spans) <= 2 else None


def _edtf(text: str) -> Span | None:
    if not (found := _EDTF.fullmatch(text)):
        return None
    first, last = (int(re.sub("[xu]", digit, found[2])) for digit in "09")
    # EDTF's year -30 is 31 BCE, and many who write it mean 30.
    span = Span(-last - 1, -max(first, 1)) if found[1] == "-" else Span(first or -1, last or -1)
    return roughly(span) if set(text) & set("~?%") else span
