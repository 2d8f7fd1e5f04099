"""Rewrites the many ways to word a date in English into the few that the reader understands."""

import re
from collections.abc import Callable

from visual_explica.recipes.chronology.dates.english_ranges import FRACTIONS

# These verbs say when something else happened, which is no earlier than the making, as in "published 1800".
LATER_VERBS = (
    r"published|exhibited|printed|reprinted|issued|cast|reworked|revised|retouched|altered|completed|finished|replica"
    r"|enlarged|carved|executed|manufactured|reproduced|restored|repainted|with (?:later )?(?:additions|alterations)"
)

_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth
    fifteenth sixteenth seventeenth eighteenth nineteenth twentieth twenty-first""".split()  # noqa: SIM905
_MONTHS_IN_ORDER = "jan feb mar apr may jun jul aug sep oct nov dec"
# "sep", "sept", "september"
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?)"
)
# "3", "03", "26th"
_DAY = r"(?:[12]\d|3[01]|0?[1-9])(?:th)?"
# "3", "3-5"
_DAYS = f"{_DAY}(?: ?- ?{_DAY})?"
# "3-5 may", "january 26", "june", "spring"
_WITHIN_A_YEAR = rf"(?:{_DAYS} (?:of )?{_MONTH}|{_MONTH} {_DAYS}|{_MONTH}|spring|summer|autumn|fall)"
# "june", "nov-feb", "spring or summer"
_SEASON = f"{_WITHIN_A_YEAR}(?: ?(?:-|/|to|or|and) ?{_WITHIN_A_YEAR})?"


def _without_season(found: re.Match[str]) -> str:
    """Returns the year alone, or as a winter if the months spill into another year, as November to February do."""
    year = found[1]
    months = [_MONTHS_IN_ORDER.index(month[:3]) for month in re.findall(_MONTH, found[0])]
    return year if months == sorted(months) else f"winter {year}"


def _decade_and_joint(found: re.Match[str]) -> str:
    return f"{found[1]}0s {found[2] or 'to'} "


# "second" -> "2th". The highest comes first, so that "twenty-first" is rewritten before "first" is.
_ORDINAL_REWRITES = [(rf"\b{word}\b", f"{number}th") for number, word in reversed(list(enumerate(_ORDINALS, 1)))]

# Each is a pattern and its replacement. They apply in this order, so each sees what those before it have written.
_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    # "10:11, 12 june 2005 (utc)" loses its time of day.
    (r"\(according to exif data\)|\(utc\)|(?:^|,? )(?:at )?\d\d?:\d\d(?::\d\d)?(?: ?[ap]m| ?utc)?", ""),
    # "n.d. [ca. 1900]" -> "[ca. 1900]", and "1936, printed later" -> "1936"
    (r"^n\.? ?d\.? ?(?=[\[(]\D*\d)|[,;] (?:printed later|transferred to (?:canvas|panel))$", ""),
    # "(1938)" -> "1938"
    (r"^\(([^()]+)\)$", r"\1"),
    # Archives add when most of a collection dates from: "1910-1990 (bulk 1930-1960)" -> "1910-1990"
    (r" ?\(bulk\b[^()]*\)$|[,;] bulk\b[^,;]*$", ""),
    # Egypt's dynasties are read by the years beside them: "26th dynasty, 664-525 bce" -> "664-525 bce"
    (r"^(?:\d\d?(?:st|nd|rd|th) dynasty|dynasty \d\d?)(?:, (.+)| \((.+)\))$", r"\1\2"),
    # "1903-[19]04" -> "1903-1904"
    (r"\[(\d\d?)\](?=\d)|(?<=\d)\[(\d\d?)\]", r"\1\2"),
    # "1949 (designed) 1950 (manufactured)" -> "designed 1949, manufactured 1950"
    (rf"^([^()]+) \((designed|made)\)[,;]? ([^()]+) \(({LATER_VERBS}|made)\)$", r"\2 \1, \4 \3"),
    # "-225 - -200" -> "225-200 bce", and "-50 to 100" -> "50 bce-100 ce"
    (r"^(ca?\.? )?-0*(\d+) ?(?:-|to|/) ?-0*(\d+)$", r"\1\2-\3 bce"),
    (r"^(ca?\.? )?-0*(\d+) (?:-|to) \+?0*(\d+)$", r"\1\2 bce-\3 ce"),
    # "1936 (printed 1970)" -> "1936, printed 1970"
    (rf" \(((?:{LATER_VERBS}|scanned|uploaded|digiti[sz]ed|modified) [^()]*\d{{4}})\)", r", \1"),
    # "begun 1850, finished 1860" -> "1850 to 1860"
    (r"^(?:begun|started) (.+?)[,;] (?:finished|completed) ", r"\1 to "),
    # "1850 ca." -> "ca 1850"
    (r"^(.+\d) (?:ca?\.?|circa)$", r"ca \1"),
    # "1850--1860" -> "1850-1860"
    (r"(?<=\d{4})--(?=\d)", "-"),
    # "bc 500" and "-500" -> "500 bce"
    (r"^(?:b\.?c\.?(?:e\.?)? ?|-)(\d{3,4})$", r"\1 bce"),
    # "b.c." -> "bce"
    (r"\bb\.? ?c\b\.?(?: ?e\b\.?)?|(?<=\d)bce?\b", " bce"),
    # "a.d." -> "ce"
    (r"\b(?:a\.? ?d|c\.? ?e)(?![a-z])\.?|(?<=\d)(?:ad|ce)\b", " ce "),
    # "1119 ah/1707 ce" -> "1707 ce". The first is the same year in the Islamic calendar.
    (r"(?:a\.? ?h\.? ?[\d-]+|[\d-]+ ?a\.?h\.?) ?/(?=.* ce)", ""),
    # "12,000 bce" -> "12000 bce"
    (r"(?<=\d),(?=\d{3}\b.* bce)", ""),
    # Libraries put a dash or a question mark for a digit that they do not know: "193-" -> "1930s"
    (r"\b(1[4-9]\d|20[0-2])(?:-(?=[?\]]|$)|\?(?! ?b?ce))", r"\g<1>0s"),
    # "187-188-", whose end is "1880s" by now, and "187- or 1885" begin with a decade too.
    (r"\b(1[4-9]\d|20[0-2])-\]? ?(?:(to|or|and) |- ?)?(?=\[?(?:1[4-9]|20)\d\d)", _decade_and_joint),
    # "18??" and "18--" -> "1800s"
    (r"\b(1\d|20)(?:--(?!\d)|\?\?)", r"\g<1>00s"),
    # "12/03/1974" -> "1974"
    (r"\b(?:\d\d?[./-]){1,2}(\d{4})\b(?![./-])", r"\1"),
    # "1938/5/12" -> "1938"
    (rf"\b(\d{{4}})([./-])(?:0?[1-9]|1[0-2])\2{_DAY}\b", r"\1"),
    # "1938 (?)" -> "1938 ?"
    (r"\(\?\)", "?"),
    # "1938.0" -> "1938"
    (r"^(\d{4})\.0$", r"\1"),
    # Full stops, square brackets, "of", "the" and the apostrophes of "1890's" and "1847-'56" become spaces.
    (r"\.(?!\d)|(?<=[a-z])\.|[\[\]]|\b(?:of|the)\b|(?<=\d)'(?=s)|(?<=[ -])'(?=\d)", " "),
    # "1890 s" -> "1890s"
    (r"(?<=\d) s\b", "s"),
    # Every ordinal ends in "th": "2nd" -> "2th"
    (r"(?<=\d)(?:st|nd|rd)\b", "th"),
    *_ORDINAL_REWRITES,
    # After another ordinal, "third" was the fraction: "last 3th" -> "last third"
    (r"(\b(?:\d+th|last|final)) +3th\b", r"\1 third"),
    # "19th c" and "19th-century" -> "19th century"
    (r"(?<=\dth)[ -]*(?:centuries|century|cent|c)\b", " century"),
    # "16-17th century" -> "16th-17th century"
    (r"(?<![\d-])(\d\d?)(?= ?(?:-|/|to|or) ?\d\d?th century)", r"\1th"),
    (r"\bmillennia\b", "millennium"),
    # "2th-3th quarter" -> "2th quarter - 3th quarter"
    (rf"\b(\d+th) ?(-|/|to|or) ?(?=(?:\d+th|last|final) +({'|'.join(FRACTIONS)}))", r"\1 \3 \2 "),
    # "ca1810" -> "ca 1810"
    (r"\b(ca?)(?=\d{3})", r"\1 "),
    # "?1791" -> "ca 1791"
    (r"^ *\? *", "ca "),
    # "mid-19th century" -> "mid 19th century"
    (r"\b(early|mid|late)-(?=\d)", r"\1 "),
    # Several spaces become one.
    (r" +", " "),
    # "monday, 3 may 1968" -> "3 may 1968"
    (r"\b(?:mon|tues|wednes|thurs|fri|satur|sun)day,? ", ""),
    # "3 may 1968" -> "1968", and "nov-feb 1943" -> "winter 1943"
    (rf"\b{_SEASON},? (\d{{4}})\b", _without_season),
    # "1942 oct" -> "1942"
    (rf"(\d{{4}}),? {_SEASON}\b(?! ?\d)", _without_season),
]


def standardize(text: str) -> str:
    """Returns a lower-case date in the standard wording, without its days, months and times of day."""
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text).strip()
    return text
