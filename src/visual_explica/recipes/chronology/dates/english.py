"""Dates in words: years, days, decades, centuries and their parts, named periods, and ranges of these."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import reduce
from itertools import pairwise

from visual_explica.recipes.chronology.dates.periods import DYNASTIES, REIGNS
from visual_explica.recipes.chronology.dates.spans import DateError, FileDateError, Span, between, hull, roughly

_NEVER = 10**6
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth
    fifteenth sixteenth seventeenth eighteenth nineteenth twentieth twenty-first""".split()  # noqa: SIM905
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH = "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"  # noqa: E501
_DAY = r"(?:[12]\d|3[01]|0?[1-9])(?:th)?"
_DAYS = f"{_DAY}(?: ?- ?{_DAY})?"
_WITHIN_A_YEAR = rf"(?:{_DAYS} (?:of )?{_MONTH}|{_MONTH} {_DAYS}|{_MONTH}|spring|summer|autumn|fall)"
_ABOUT = r"(?:circa|ca|c|about|around|approximately|approx|probably|possibly|perhaps|likely|presumably)\b"
_MADE = "dated|datable to|made|created|painted|taken|photographed|drawn|modell?ed|designed|executed|from|between|in|on"
# These say when something else happened, which is no earlier than the making.
_LATER = (
    r"published|exhibited|printed|reprinted|issued|cast|reworked|revised|retouched|altered|completed|finished|replica"
    r"|enlarged|carved|executed|manufactured"
)
_OF_THE_FILE = re.compile(r"\b(upload|scan|digiti[sz]|modified|accession|acquired|retrieved|file date)")
_NOT_OF_ITS_PERIOD = re.compile(
    r"\b(style|manner|mark|after|before|or|to|not|pre|post|later|copy|imitat\w+|revival|reproduction|replica|forgery)\b"
)
# Where in a century, as shares of it. The loose words get more room than anyone gives them.
_PARTS = {
    "early": (0, 0.4), "beginning": (0, 0.3), "start": (0, 0.3), "mid": (0.25, 0.75), "middle": (0.25, 0.75),
    "late": (0.6, 1), "end": (0.7, 1),
}  # fmt: skip
_FRACTIONS = {"half": 2, "third": 3, "quarter": 4, "decade": 10}
_PART = rf"(?P<part>{'|'.join(_PARTS)}|(?:\d+th|last|final) (?:{'|'.join(_FRACTIONS)}))"
_TERM = re.compile(
    rf"(?P<about>(?:{_ABOUT} ?)*)(?P<era_first>ce )?(?:{_PART} ?)?"
    r"(?:(?P<ordinal>\d\d?)th(?: (?P<unit>century|millennium))?|(?P<decade>\d{1,3}0)s"
    r"|(?P<winter>winter )?(?P<year>\d+))?"
    r"(?: ?(?P<era>bce|ce))?(?P<doubt> ?\?)?"
)
_JOINT = re.compile(r" ?(?:- ?to|-|/|\bto\b|\bor\b|\band\b|\buntil\b) ?")
_PERIOD = r"(?:dynasty|dynasties|period|era|reign)"
_SEASON = f"{_WITHIN_A_YEAR}(?: ?(?:-|/|to|or|and) ?{_WITHIN_A_YEAR})?"
_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"\(according to exif data\)|\(utc\)|(?:^|,? )(?:at )?\d\d?:\d\d(?::\d\d)?(?: ?[ap]m| ?utc)?", ""),
    (r"^n\.? ?d\.? ?(?=[\[(]\D*\d)|[,;] (?:printed later|transferred to (?:canvas|panel))$", ""),
    (r"^\(([^()]+)\)$", r"\1"),
    (rf" \(((?:{_LATER}|scanned|uploaded|digiti[sz]ed|modified) [^()]*\d{{4}})\)", r", \1"),
    (r"^(?:begun|started) (.+?)[,;] (?:finished|completed) ", r"\1 to "),
    (r"^(.+\d) (?:ca?\.?|circa)$", r"ca \1"),
    (r"(?<=\d{4})--(?=\d)", "-"),
    (r"^(?:b\.?c\.?(?:e\.?)? ?|-)(\d{3,4})$", r"\1 bce"),
    (r"\bb\.? ?c\b\.?(?: ?e\b\.?)?|(?<=\d)bce?\b", " bce"),
    (r"\b(?:a\.? ?d|c\.? ?e)(?![a-z])\.?|(?<=\d)(?:ad|ce)\b", " ce "),
    # The same year in the Islamic calendar.
    (r"(?:a\.? ?h\.? ?[\d-]+|[\d-]+ ?a\.?h\.?) ?/(?=.* ce)", ""),
    (r"(?<=\d),(?=\d{3}\b.* bce)", ""),
    # Libraries put a dash or a question mark for a digit that they do not know.
    (r"\b(1[4-9]\d|20[0-2])(?:-(?=[?\]]|$)|\?(?! ?b?ce))", r"\g<1>0s"),
    (r"\b(1\d|20)(?:--(?=[?\]]|$)|\?\?)", r"\g<1>00-\g<1>99"),
    (r"\b(?:\d\d?[./-]){1,2}(\d{4})\b(?![./-])", r"\1"),
    (rf"\b(\d{{4}})([./-])(?:0?[1-9]|1[0-2])\2{_DAY}\b", r"\1"),
    (r"\(\?\)", "?"),
    (r"^(\d{4})\.0$", r"\1"),
    (r"\.(?!\d)|(?<=[a-z])\.|[\[\]]|\b(?:of|the)\b|(?<=\d)'(?=s)|(?<=[ -])'(?=\d)", " "),
    (r"(?<=\d) s\b", "s"),
    (r"(?<=\d)(?:st|nd|rd)\b", "th"),
    *((rf"\b{word}\b", f"{number}th") for number, word in reversed(list(enumerate(_ORDINALS, 1)))),
    (r"(\b(?:\d+th|last|final)) +3th\b", r"\1 third"),
    (r"(?<=\dth)[ -]*(?:centuries|century|cent|c)\b", " century"),
    (r"\bmillennia\b", "millennium"),
    (rf"\b(\d+th) ?(-|/|to|or) ?(?=(?:\d+th|last|final) +({'|'.join(_FRACTIONS)}))", r"\1 \3 \2 "),
    (r"\b(ca?)(?=\d{3})", r"\1 "),
    (r"^ *\? *", "ca "),
    (r"\b(early|mid|late)-(?=\d)", r"\1 "),
    (r" +", " "),
    (r"\b(?:mon|tues|wednes|thurs|fri|satur|sun)day,? ", ""),
    (rf"\b{_SEASON},? (\d{{4}})\b", lambda found: _year_of(found[0], found[1])),
    (rf"(\d{{4}}),? {_SEASON}\b(?! ?\d)", lambda found: _year_of(found[0], found[1])),
]


def read_english(text: str) -> Span:
    """`text` is in lower case. Several dates, as in "1776, published 1800", give a span that holds them all."""
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text).strip()
    clauses = [each.strip() for each in re.split(r"[,;](?![^()]*\))", text) if each.strip()]
    # Unless a clause about the file has a year of its own, the other clauses may be its date.
    of_the_file = [each for each in clauses if _OF_THE_FILE.search(each)]
    if of_the_file and (of_the_file == clauses or not all(re.search(r"[a-z].*\d{4}", each) for each in of_the_file)):
        raise FileDateError
    if not (clauses := [each for each in clauses if each not in of_the_file]):
        raise DateError("it is not a date that is understood")
    periods = [span for clause in clauses if (span := _period(clause))]
    dates = [_clause(clause, is_first=not number) for number, clause in enumerate(c for c in clauses if not _period(c))]
    spans = sorted([*periods, *([hull(dates)] if dates else [])], key=lambda span: span.last - span.first)
    # A reign or a century narrows down the dynasty that it lies in.
    return replace(spans[0], realm=hull(spans).realm) if all(each.holds(spans[0]) for each in spans) else hull(spans)


def _year_of(season: str, year: str) -> str:
    """November to February spills into another year, as a winter does."""
    months = [_MONTHS.index(month[:3]) for month in re.findall(_MONTH, season)]
    return year if months == sorted(months) else f"winter {year}"


def _period(clause: str) -> Span | None:
    """One or more names of periods, each perhaps with its years."""
    is_called_period = bool(re.search(rf"\b{_PERIOD}\b", clause))
    parts = re.split(rf"(?:{_JOINT.pattern})(?![^()]*\))", clause.replace("mark and period", "period"))
    spans = []
    for part in parts:
        if not (found := re.fullmatch(rf"([a-z' ]+?) ?(?:\(([^()]+)\))?(?: {_PERIOD})?", part)):
            return None
        known, years = _named(found[1], part), (found[2] or "").strip()
        if not known and not (years and is_called_period and not _NOT_OF_ITS_PERIOD.search(found[1])):
            return None
        own = _range(years if "ce" in years or re.match(r"\D|\d{3}", years) else f"ce {years}") if years else known
        spans += [replace(own, realm=known.realm if known else "other")] if own else []
    return hull(spans)


def _named(name: str, whole: str) -> Span | None:
    """The word "dynasties" is part of some names."""
    name = re.sub(r"^(?:early|mid|late) ", "", name)
    for each in (name, re.sub(rf" {_PERIOD}$", "", name), whole):
        if span := DYNASTIES.get(each) or (REIGNS[each][0].span if each in REIGNS else None):
            return span if span.last < 2099 else None
    return None


def _clause(clause: str, *, is_first: bool) -> Span:
    clause = re.sub(rf"^(?:(?:{_MADE}) )+", "", clause)
    if later := re.match(rf"(?:{_LATER})(?: version)?(?: (?:in|by))? ", clause):
        span = _range(clause[later.end() :])
        if is_first:
            raise DateError(f"it says only when it was {later[0].split()[0]}", Span(-_NEVER, span.last))
        return span
    if found := re.fullmatch(r"(?:before|by|not after|prior to|until|pre)[ -](.+)|(.+) or (?:earlier|before)", clause):
        raise DateError("it is open at one end", Span(-_NEVER, _range(found[1] or found[2]).last))
    if found := re.fullmatch(r"(?:after|since|not before|begun|post)[ -](.+)|(.+?)(?: or (?:later|after)| ?-)", clause):
        raise DateError("it is open at one end", Span(_range(found[1] or found[2]).first, _NEVER))
    return _range(clause)


def _range(text: str) -> Span:
    """What only the last end says, such as "century" or "BCE", holds for those before it."""
    found = [_TERM.fullmatch(part) for part in _JOINT.split(text)]
    if not all(found):
        raise DateError("it is not a date that is understood")
    terms = [each.groupdict() for each in found if each]
    for term, following in reversed(list(pairwise(terms))):
        if term["part"] and not (term["ordinal"] or term["decade"] or term["year"]):
            term |= {name: following[name] for name in ("ordinal", "decade", "year")}
        term["unit"] = term["unit"] or following["unit"]
        if not (term["era"] or term["era_first"]):
            term["era"] = following["era"] if following["era"] == "bce" or not following["era_first"] else None
        elif term["era"] == "bce" and not (following["era"] or following["era_first"]):
            raise DateError("it does not say whether its end is before the common era")
    spans = [_term(terms[0], None)]
    for term in terms[1:]:
        spans.append(_term(term | {"era_first": term["era_first"] or terms[0]["era_first"]}, spans[-1]))
    span = hull(spans) if " or " in text else reduce(between, spans)
    return roughly(span) if any(term["about"] or term["doubt"] for term in terms) else span


def _term(term: Mapping[str, str | None], previous: Span | None) -> Span:
    is_bce, digits = term["era"] == "bce", term["decade"] or term["year"] or ""
    has_era = bool(term["era"] or term["era_first"])
    if term["ordinal"] and term["unit"] and int(term["ordinal"]):
        # Collections differ on whether 1900 ends one century or begins the next, so it is in both.
        size = 100 if term["unit"] == "century" else 1000
        first, last = (int(term["ordinal"]) - 1) * size, int(term["ordinal"]) * size
    elif digits and previous and not is_bce and 0 < len(digits) < len(str(previous.first)) and previous.first > 0:
        if (year := _completed(digits, previous.first)) is None:
            return previous
        first, last = year, year + 9 * bool(term["decade"])
    elif digits and int(digits) and (len(digits) in (3, 4) or has_era):
        first = last = int(digits)
        if term["decade"]:
            last += 9 if first % 100 else 99
    else:
        raise DateError("it is not a date that is understood")
    first, last = (-last, -first) if is_bce else (first, last)
    if term["part"] and last > first:
        low, high = _share(term["part"])
        low = 0 if term["decade"] in ("1900", "2000") else low  # These are as often the decade as the century.
        first, last = math.floor(first + low * (last - first)), math.ceil(first + high * (last - first))
    spill = bool(term["winter"])
    return Span(first - spill or 1, last + spill or -1)


def _completed(digits: str, previous: int) -> int | None:
    """The year that 1847-56 ends in. None if the digits can only be a month, as in 1910-08."""
    size: int = 10 ** len(digits)
    year = previous // size * size + int(digits)
    is_month = len(digits) <= 2 and 1 <= int(digits) <= 12
    if year >= previous and year <= datetime.now(UTC).year:
        return year
    if year < previous and year + size - previous <= size // 3:
        return year + size
    if is_month:
        return None
    raise DateError("it runs backwards")


def _share(part: str) -> tuple[float, float]:
    if part in _PARTS:
        return _PARTS[part]
    which, fraction = part.split()
    count = _FRACTIONS[fraction]
    if not 1 <= (number := int(which[:-2]) if which[0].isdigit() else count) <= count:
        raise DateError(f"there is no such {fraction}")
    return (number - 1) / count, number / count
