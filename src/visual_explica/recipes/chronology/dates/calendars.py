"""Finds the common-era date that a collection prints beside one in another calendar. Patterns are for lower case."""

import re
from datetime import UTC, datetime

from visual_explica.recipes.chronology.dates.spans import DateError

# The signs of the Islamic, Byzantine and Hebrew, Buddhist, Indian, Persian and Japanese calendars.
_OTHER_CALENDAR = re.compile(
    r"(?<![a-z])(?:a\.? ?h|b\.?e|v\.?s|s\.?h)(?![a-z])|\d{4} ?a\.? ?m\b|\ba\.?m\.? \d{4}|\d ?h\b"
    r"|\b(?:hijri|hegira|anno mundi|samvat|s[h]?aka|muharram|safar|rabi|jumada|rajab|sha.?ban|ramadan|shawwal|dhu)\b"
    r"|\b(?:meiji|taisho|showa|heisei|reiwa|minguo|roc) (?:year )?\d\d?\d?\b"
)
_COMMON_ERA = re.compile(r"(?<![a-z])(?:a\.? ?d|c\.? ?e)(?![a-z])")
# "1261 ah (1845 ce)", "rajab 1025 [july 1616]", "1261 ah = 1845"
_SIDE_BY_SIDE = re.compile(r"([^()\[\]=]+?) ?(?:[(\[]([^()\[\]]+)[)\]]|= ?([^=]+))")
# The "900 ah/" of "892 ah/ad 1486-900 ah/ad 1494"
_SECOND_OTHER_YEAR = re.compile(r"(?<=-) ?(?:(?:early|mid|late) )?\d+(?:\w\w century)? ?a\.?[hm]\.? ?/")
_APPROXIMATE = re.compile(r"^(?:ca?\b|circa|about|probably)|\?")
_OPEN = re.compile(r"\b(?:before|after|by|or later|or earlier)\b")

# "an xii (1804)", "18 brumaire an viii"
_REPUBLICAN = re.compile(r"(?:\d\d?(?:er)? )?(?:[a-z]+ )?(?:l')?an ([ivx]+|\d\d?)(?: ?[(\[](\d{4})[\d/-]*[)\]])?")
_FIRST_REPUBLICAN_YEAR = 1792
_REPUBLICAN_YEARS = 14
# "108/05/12". Taiwan counts its years from 1912.
_TAIWANESE = re.compile(r"(1\d\d)([/.-])(?:0[1-9]|1[0-2])\2(?:[0-2]\d|3[01])")
_YEAR_BEFORE_TAIWANS_FIRST = 1911
_ROMAN_DIGITS = {"i": 1, "v": 5, "x": 10}


def in_common_era(text: str) -> str:
    """Returns the common-era part of a date that is also given in another calendar. Any other text stays as it is."""
    republican = _REPUBLICAN.fullmatch(text)
    if republican:
        return _republican_years(republican[1], printed=republican[2])
    taiwanese = _TAIWANESE.fullmatch(text)
    if taiwanese:
        year = _YEAR_BEFORE_TAIWANS_FIRST + int(taiwanese[1])
        if year > datetime.now(UTC).year:
            raise DateError("it does not say from when its year is counted")
        return str(year)

    beside = _SIDE_BY_SIDE.fullmatch(text)
    if beside:
        return _common_of(beside[1], beside[2] or beside[3]) or text
    before, _, after = _SECOND_OTHER_YEAR.sub("", text).partition("/")
    # "1119/1120 ah" gives two years of one calendar, so a common-era year before the slash must be called so.
    if after and (_OTHER_CALENDAR.search(before) or _COMMON_ERA.search(before)):
        return _common_of(before, after) or text
    return text


def roman_number(numeral: str) -> int:
    """Returns the value of a numeral that is made of i, v and x."""
    values = [_ROMAN_DIGITS[letter] for letter in numeral]
    following = [*values[1:], 0]
    return sum(-value if value < after else value for value, after in zip(values, following, strict=True))


def _common_of(one: str, other: str) -> str | None:
    """Returns the one of two dates that is in the common era, if the other is in another calendar."""
    for foreign, common in ((one, other), (other, one)):
        if not _OTHER_CALENDAR.search(foreign) or _OTHER_CALENDAR.search(common):
            continue
        # The other date must not be a year of the same calendar, as in "ah 1119/1120".
        is_far_apart = _first_number(common) >= 1000 and abs(_first_number(common) - _first_number(foreign)) > 40
        if _OPEN.search(foreign) or not (_COMMON_ERA.search(common) or is_far_apart):
            return None
        return f"ca {common.strip()}" if _APPROXIMATE.search(foreign) else common.strip()
    return None


def _first_number(text: str) -> int:
    """Returns the first number of three or four digits, or 0 if there is none."""
    found = re.search(r"\d{3,4}", text)
    return int(found[0]) if found else 0


def _republican_years(numeral: str, printed: str | None) -> str:
    """Returns the two years that a year of the French Republic lay in. It began in September."""
    number = int(numeral) if numeral.isdigit() else roman_number(numeral)
    first = _FIRST_REPUBLICAN_YEAR + number - 1
    if not 1 <= number <= _REPUBLICAN_YEARS or (printed and int(printed) not in (first, first + 1)):
        raise DateError("it is not a year of the French Republic")
    return f"{first}-{first + 1}"
