"""Text in a picture that would give a model the answer."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_MONTH_NUMBER = r"(?:1[0-2]|0?[1-9])"
_SLASH = " ?[-/.] ?"
_ORDINAL = "(?:st|nd|rd|th)"
_YEAR = r"(?:1[89]\d\d|20\d\d)"
# European pictures were seldom dated in Arabic numerals before this.
_OLD_YEAR = r"(?:1[4-9]\d\d|20\d\d)"
_STAGE = "(?:step|day|week|month|year|stage|phase|part|round)"
_COUNT = "(?:one|two|three|four|five|six|seven|eight|nine|ten)"

# OCR loses and adds spaces, and may read whatever stands beside a cue as one more character.
_NUMERIC_DATES = (
    # A year, but not part of a price, a phone number or a measure.
    rf"(?<![\d$€£#])(?<!\d{{3}}[-. ]){_YEAR}(?![\d$€£]|[.,]\d\d(?![\d.])| ?(?:m|km|kg|ft|ml|cc|lbs?)\b)",
    rf"(?<!\d){_YEAR} ?[-\N{{EN DASH}}/] ?{_YEAR}(?!\d)",
    rf"(?<!\d){_YEAR}[-/. ]?(?:1[0-2]|0[1-9])[-/. ]?(?:3[01]|[12]\d|0[1-9])",
    rf"(?<!\d)(?:{_DAY}{_SLASH}{_MONTH_NUMBER}|{_MONTH_NUMBER}{_SLASH}{_DAY}){_SLASH}(?:{_YEAR}|\d\d(?!\d))",
    rf"(?<!\d)\d\d[-/.]{_MONTH_NUMBER}[-/.]{_DAY}(?!\d)",
    # A film camera's stamp: '98 7 14, or 7 14 '98.
    rf"'\d\d ?{_MONTH_NUMBER} ?{_DAY}(?!\d)|(?<!\d){_DAY} ?{_DAY} ?'\d\d(?!\d)",
)
_CLOCK_TIMES = (
    r"(?<!\d\d)(?:2[0-3]|[01]?\d) ?: ?[0-5]\d(?!\d)",
    r"(?<![\d.])(?:1[0-2]|0?[1-9])(?:[.: ]?[0-5]\d)?[- ]{0,2}[ap]\.?m(?![a-z])",
    r"(?<!\d)(?:2[0-3]|[01]?\d)h[0-5]\d(?!\d)",
)
_WORDED_DATES = (
    rf"(?<![a-z]){_MONTH}[-/.,' ]*(?:{_DAY}{_ORDINAL}?|\d\d|{_DAY}{_YEAR})(?!\d)",
    rf"(?<!\d\d){_DAY}{_ORDINAL}?[-/. ]*(?:of ?)?{_MONTH}(?![a-z])",
)
_WORDED_CUES = (
    r"(?<![a-z])(?:earlier|later|yesterday|tomorrow|o'? ?clock)(?![a-z])",
    r"before|(?<![a-z]{2})after(?![a-z])|(?<![a-z])after(?![a-z]{2})",
    r"(?:second|minute|hour|day|week|month|year)s? ?(?:ago|later|earlier)",
    rf"(?<![a-z]{{2}}){_STAGE}[ .:#-]*(?:\d{{1,3}}(?!\d)|{_COUNT}(?![a-z]))",
    # A lone digit is often lost, or read as a letter.
    rf"^(?:step|day|week)\W*[ilzsg|]?\W*$|^{_MONTH} ?[il|]$",
)
_DIGIT_LOOKALIKES = str.maketrans("oil|", "0111")

# A sign of a word or two is part of the scene, however much of the picture it fills.
_SIGN_LENGTH = 15


def has_time_cue(lines: Sequence[str]) -> bool:
    return _shows(lines, (*_WORDED_DATES, *_WORDED_CUES), (*_NUMERIC_DATES, *_CLOCK_TIMES))


def has_date(lines: Sequence[str]) -> bool:
    """A year from 1400 on, or a day. A clock and the word "before" say nothing of those."""
    return _shows(lines, _WORDED_DATES, [each.replace(_YEAR, _OLD_YEAR) for each in _NUMERIC_DATES])


def _shows(lines: Sequence[str], worded: Sequence[str], numbers: Sequence[str]) -> bool:
    texts = [fold(line) for line in lines]
    # A cue may be read as two lines, as "Day" and "1".
    wordy = [*texts, " ".join(texts)]
    split_times = [" ".join(two) for two in pairwise(texts) if two[0].endswith(":")]
    numeric = [*texts, *split_times, *map(_restore_digits, texts)]
    return any(map(re.compile("|".join(worded)).search, wordy)) or any(
        map(re.compile("|".join(numbers)).search, numeric)
    )


def is_mostly_text(lines: Sequence[str], area: float, max_area: float) -> bool:
    return area > max_area and sum(character.isalnum() for line in lines for character in line) > _SIGN_LENGTH


def fold(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).casefold()
    return re.sub("[\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}`]", "'", plain).strip()


def _restore_digits(text: str) -> str:
    """Reads "2O19" as 2019, in words that are at least half digits already."""

    def restore(word: re.Match[str]) -> str:
        mostly_digits = 2 * sum(character.isdigit() for character in word[0]) >= len(word[0])
        return word[0].translate(_DIGIT_LOOKALIKES) if mostly_digits else word[0]

    return re.sub(r"(?<![a-z])[\doil|]+(?![a-z])", restore, text)
