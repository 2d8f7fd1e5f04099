"""Recognises the dates that clocks, databases and spreadsheets give when they have none."""

import re

from visual_explica.recipes.chronology.dates.spans import UnsetDateError

# "1970-01-01", "1970:01:01", "1900/1/0"
_YEAR_FIRST = re.compile(r"(?<!\d)(\d{4})[-:/.](\d\d?)[-:/.](\d\d?)(?!\d)")
# "1/0/1900", "30.12.1899". Either of the first two numbers may be the month.
_YEAR_LAST = re.compile(r"(?<![\d:])(\d\d?)[-/.](\d\d?)[-/.](\d{4})(?!\d)")
# "19700101"
_COMPACT = re.compile(r"(?<!\d)(\d{4})(01|12)(\d\d)(?!\d)")
# "31 december 1969", "0-jan-1900", "january 1st, 1970"
_IN_WORDS = re.compile(
    r"(?:(?<![\d:])(?P<before>\d\d?)(?:st|th|er|\.)?[ -](?:of )?)?(?P<month>jan|de[cz])[a-z]*\.?"
    r"(?: (?P<after>\d\d?)(?:st|th)?)?,?[ -](?P<year>\d{4})"
)
_TIME = re.compile(r"(?<![\d:])\d\d?:\d\d")
_MIDNIGHT = re.compile(r"(?<![\d:+-])(?:00?:00(?::0\d)?(?![\d:])|12:00(?::00)? ?am)")

# The days on which spreadsheets and Unix begin to count, as each time zone and program shows them.
_DAY_ZERO = {(1899, 12, 30), (1899, 12, 31), (1900, 1, 0), (1904, 1, 0), (1969, 12, 31), (1970, 1, 1), (1, 1, 1)}
# The years at whose start cameras, file systems and databases begin. Many real dates are given as 1 January too.
_FIRST_YEARS = {1601, 1753, 1900, 1904, 1970, 1980, 2000, 2001}


def refuse_if_unset(text: str) -> None:
    """Raises an `UnsetDateError` if a lower-case text is a day that stands for no date."""
    if re.match(r"0000\b", text):
        raise UnsetDateError(0)
    is_from_camera = "exif" in text
    is_midnight = bool(_MIDNIGHT.search(text))
    days, is_in_digits = _days_in(text)
    # Someone who writes "30 December 1899" in words means that day.
    is_from_machine = is_in_digits or is_from_camera or bool(_TIME.search(text))
    for year, month, day in days:
        if (year, month, day) in _DAY_ZERO and (is_from_machine or day == 0):
            raise UnsetDateError(year)
        if (month, day) != (1, 1):
            continue
        if (year in _FIRST_YEARS and (is_from_camera or is_midnight)) or (is_from_camera and is_midnight):
            raise UnsetDateError(year)


def _days_in(text: str) -> tuple[list[tuple[int, int, int]], bool]:
    """Returns each year, month and day that the text may mean, and whether it is in digits. A range has none."""
    if len(re.findall(r"(?<![\d+])(?<!:\d\d\.)\d{4}", text)) != 1:
        return [], False
    year_first = _YEAR_FIRST.search(text) or _COMPACT.search(text)
    if year_first:
        year, month, day = map(int, year_first.groups())
        return [(year, month, day)], True
    year_last = _YEAR_LAST.search(text)
    if year_last:
        one, other, year = map(int, year_last.groups())
        return [(year, one, other), (year, other, one)], True
    words = _IN_WORDS.search(text)
    if words and (words["before"] or words["after"]):
        month = 1 if words["month"] == "jan" else 12
        return [(int(words["year"]), month, int(words["before"] or words["after"]))], False
    return [], False
