"""Reads dates in English words: years, days, decades, centuries and their parts, named periods, and ranges of these.

The wording is standardized by `english_rewrites`, and then cut into clauses. A clause either names periods, or holds a
range that `english_ranges` reads.
"""

import re
from dataclasses import replace

from visual_explica.recipes.chronology.dates.english_ranges import JOINT, read_range
from visual_explica.recipes.chronology.dates.english_rewrites import LATER_VERBS, standardize
from visual_explica.recipes.chronology.dates.periods import DYNASTIES, REIGNS, STILL_RUNNING
from visual_explica.recipes.chronology.dates.spans import DateError, FileDateError, Span, hull

# This year, or its negative, takes the place of the missing end of a date such as "after 1754".
_OPEN_END = 10**6

# A comma or a semicolon outside parentheses, as in "1776, published 1800".
_CLAUSE_BREAK = re.compile(r"[,;](?![^()]*\))")
# "scanned 2011", "original upload date"
_OF_THE_FILE = re.compile(r"\b(upload|scan|digiti[sz]|modified|accession|acquired|retrieved|file date)")
# "scanned 2011", but not "2011 scan"
_WORD_THEN_YEAR = re.compile(r"[a-z].*\d{4}")

_MADE = "dated|datable to|made|created|painted|taken|photographed|drawn|modell?ed|designed|executed|from|between|in|on"
# The "painted in " of "painted in 1850".
_MADE_PREFIX = re.compile(rf"^(?:(?:{_MADE}) )+")
# The "reworked by " of "reworked by 1901".
_LATER_PREFIX = re.compile(rf"(?:{LATER_VERBS})(?: version)?(?: (?:in|by))? ")
# "before 1402", "1635 or earlier"
_NO_START = re.compile(r"(?:before|by|not after|prior to|until|pre)[ -](.+)|(.+) or (?:earlier|before)")
# "after 1754", "1950-"
_NO_END = re.compile(r"(?:after|since|not before|begun|post)[ -](.+)|(.+?)(?: or (?:later|after)| ?-)")

_PERIOD_WORD = r"(?:dynasty|dynasties|period|era|reign)"
# A joint outside parentheses: the "or" of "ming (1368-1644) or qing dynasty".
_PERIOD_JOINT = re.compile(rf"(?:{JOINT.pattern})(?![^()]*\))")
# A name, perhaps with its years: "qing dynasty (1644-1911)", "ming (1368-1644) dynasty"
_NAME_AND_YEARS = re.compile(rf"([a-z' ]+?) ?(?:\(([^()]+)\))?(?: {_PERIOD_WORD})?")
# Words that name a period which the object is not from: "in style ming dynasty", "qianlong mark"
_NOT_OF_ITS_PERIOD = re.compile(
    r"\b(style|manner|mark|after|before|or|to|not|pre|post|later|copy|imitat\w+|revival|reproduction|replica|forgery)\b"
)


def read_english(text: str) -> Span:
    """Returns the span of a lower-case date in English, or raises a `DateError`.

    Several dates, as in "1776, published 1800", give a span that holds them all.
    """
    spans = []
    other_clauses = []
    for clause in _clauses_about_the_picture(standardize(text)):
        period = _read_periods(clause)
        if period:
            spans.append(period)
        else:
            other_clauses.append(clause)
    dates = [_read_clause(clause, is_first=number == 0) for number, clause in enumerate(other_clauses)]
    if dates:
        spans.append(hull(dates))

    whole = hull(spans)
    narrowest = min(spans, key=lambda span: span.last - span.first)
    # A reign or a century narrows down the dynasty that it lies in.
    if all(span.holds(narrowest) for span in spans):
        return replace(narrowest, realm=whole.realm)
    return whole


def _clauses_about_the_picture(text: str) -> list[str]:
    """Returns the clauses that are not about an upload or a scan, or raises a `DateError` if none can be trusted."""
    clauses = [clause.strip() for clause in _CLAUSE_BREAK.split(text) if clause.strip()]
    if not clauses:
        raise DateError("it is not a date that is understood")
    about_file = [clause for clause in clauses if _OF_THE_FILE.search(clause)]
    about_picture = [clause for clause in clauses if clause not in about_file]
    # Unless a clause about the file has a year of its own, the other clauses may be its date, as in "2011, scan".
    if not about_picture or not all(_WORD_THEN_YEAR.search(clause) for clause in about_file):
        raise FileDateError
    return about_picture


def _read_periods(clause: str) -> Span | None:
    """Returns the span of one or more named periods, each perhaps with its years, or None for any other clause."""
    is_called_period = bool(re.search(rf"\b{_PERIOD_WORD}\b", clause))
    spans = []
    for part in _PERIOD_JOINT.split(clause.replace("mark and period", "period")):
        span = _read_period(part, is_called_period=is_called_period)
        if span is None:
            return None
        spans.append(span)
    return hull(spans)


def _read_period(text: str, *, is_called_period: bool) -> Span | None:
    """Returns the span of one period. An unknown name counts only if it has years and is called a period."""
    found = _NAME_AND_YEARS.fullmatch(text)
    if not found:
        return None
    name = found[1]
    years = (found[2] or "").strip()
    known = _look_up_period(name, text)
    if not years:
        return known
    if not known and (not is_called_period or _NOT_OF_ITS_PERIOD.search(name)):
        return None
    # Beside a period's name, even a short number is a year, as in "xin dynasty (9-23)".
    starts_with_short_number = not re.match(r"\D|\d{3}", years)
    if starts_with_short_number and "ce" not in years:
        years = f"ce {years}"
    return replace(read_range(years), realm=known.realm if known else "other")


def _look_up_period(name: str, whole_text: str) -> Span | None:
    """Returns the span of a dynasty or a reign, or None if it is unknown or has not ended."""
    name = re.sub(r"^(?:early|mid|late) ", "", name)  # "early ming" counts as all of the Ming.
    bare_name = re.sub(rf" {_PERIOD_WORD}$", "", name)  # "ming dynasty" -> "ming"
    # The whole text is tried too, because the word "dynasties" is part of some names.
    for spelling in (name, bare_name, whole_text):
        if spelling in DYNASTIES:
            span = DYNASTIES[spelling]
        elif spelling in REIGNS:
            span = REIGNS[spelling][0].span
        else:
            continue
        return span if span.last < STILL_RUNNING else None
    return None


def _read_clause(clause: str, *, is_first: bool) -> Span:
    """Returns the span of a clause that names no period. A later event, such as printing, cannot be the first."""
    clause = _MADE_PREFIX.sub("", clause)

    later = _LATER_PREFIX.match(clause)
    if later:
        span = read_range(clause[later.end() :])
        if is_first:
            verb = later[0].split()[0]
            raise DateError(f"it says only when it was {verb}", Span(-_OPEN_END, span.last))
        return span

    no_start = _NO_START.fullmatch(clause)
    if no_start:
        end = read_range(no_start[1] or no_start[2])
        raise DateError("it is open at one end", Span(-_OPEN_END, end.last))

    no_end = _NO_END.fullmatch(clause)
    if no_end:
        start = read_range(no_end[1] or no_end[2])
        raise DateError("it is open at one end", Span(start.first, _OPEN_END))

    return read_range(clause)
