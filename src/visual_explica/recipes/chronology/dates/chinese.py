"""Reads dates in Chinese: a dynasty, perhaps an emperor, a reign and its year, or else a Western year or century.

The commonest words are 年 (year), 年代 (decade), 世紀 (century), 前 (BCE), and 西元 or 公元 (the Western calendar).
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from visual_explica.recipes.chronology.dates.periods import DYNASTIES, REIGNS, STILL_RUNNING, traditional
from visual_explica.recipes.chronology.dates.spans import DateError, Span, between, hull, roughly


def _any_chinese_name(names: Iterable[str]) -> str:
    """Returns a pattern for those names that are in Chinese characters. It tries the longest first."""
    chinese_names = [name for name in names if not name.isascii()]
    return "|".join(sorted(chinese_names, key=len, reverse=True))


_YEAR = "年"
_CENTURY = "世紀"
_CIRCA = "約"
_YUAN_DYNASTY = "元"
_FIRST_YEAR = "元"
_WESTERN_CALENDAR = ("西元", "公元")
_DIGITS = dict(zip("〇零一二三四五六七八九", "00123456789", strict=True))

# "38", "二十四" (24)
_NUMBER = "[0-9〇零一二三四五六七八九十百廿卅]+"
# "清" (Qing)
_DYNASTY = _any_chinese_name(DYNASTIES)
# "乾隆" (Qianlong)
_REIGN = _any_chinese_name(REIGNS)
# "晚期" (late period), "上半葉" (first half), or nothing.
# Where in a dynasty its "late period" begins is a matter of opinion, so the whole of it is taken.
_PART = "(?:[早中晚前後后初末]{1,2}(?:期|葉|年)?|[上下]半葉?)?"
# "1月" (January), "正月初三日" (the third of the first month), "春" (spring), or nothing
_DAY = f"(?:(?:閏?(?:{_NUMBER}|正)月(?:初?{_NUMBER}日)?)|[春夏秋冬])?"
# Western years printed after a name: "(1339)", "(西元1736-1795年)", or nothing
_PRINTED = r"(?:\((?:[西公]元)?(?P<printed>[0-9]{3,4})年?(?:-(?P<printed_last>[0-9]{3,4})年?)?\))?"
# "唐玄宗開元十三年" (Tang dynasty, emperor Xuanzong, Kaiyuan reign, year 13), "日本明治時代" (Japan, Meiji period)
_NAMED = re.compile(
    f"(?:中國|(?P<japan>日本)|中華(?=民國))?(?:大?(?P<dynasty>{_DYNASTY})(?:時代|時期|朝|代)?)?(?P<emperor>.[宗祖帝])?"
    f"(?:(?P<reign>{_REIGN})(?:時代|時期|年間|朝)?(?:(?P<year>元|{_NUMBER})年|[甲乙丙丁戊己庚辛壬癸].年?)?)?"
    f"{_PART}{_PRINTED}{_DAY}"
)
# "1925年1月" (January 1925), "西元前206年" (206 BCE), "19世紀" (19th century)
_WESTERN = re.compile(f"(?:[西公]元)?(?P<before>前)?(?P<number>{_NUMBER})(?P<unit>年代|年|世紀)?(?(unit){_PART}){_DAY}")
# Most dynasties share their names with others, or had rulers before they began, so an emperor without a reign may lie
# outside the dynasty that is named. These surely lie within it, as "宋徽宗" (Huizong of Song) does.
_SURE_EMPEROR = re.compile("唐(?:高祖|[^莊庄明元]宗)|[北南]?宋.宗|宋太祖|明.[宗祖]")
# The "至" (to) of "宋至元", or the "或" (or) of "遼或北宋".
_JOINT = re.compile("[至到或~、-]")
_JOINTS_MEANING_OR = "或、"
# "20世紀30年代" (the 30s of the 20th century)
_DECADE_OF_CENTURY = re.compile("(?<!前)([0-9]{2})世紀([1-9]0年代)")
# "宋金" (Song and Jin), "明末清初" (late Ming and early Qing)
_TWO_DYNASTIES = re.compile(f"({_DYNASTY}){_PART}({_DYNASTY}){_PART}")
# "清18世紀" (Qing, 18th century)
_DYNASTY_AND_YEARS = re.compile(f"({_DYNASTY})[朝代]?([0-9].*(?:世紀|年代?){_PART})")


def read_chinese(text: str) -> Span:
    """Returns the span of a date in Chinese characters, or raises a `DateError`."""
    text = re.sub(r"[\s,·]", "", traditional(text))  # "清 乾隆" -> "清乾隆"
    text = _DECADE_OF_CENTURY.sub(_as_full_decade, text)
    if text.startswith(_CIRCA):
        return roughly(read_chinese(text.removeprefix(_CIRCA)))
    # 至 joins two dates, and also begins the names of reigns, so the reading as one date comes first.
    span = _read_one(text) or _read_joined(text) or _read_adjoining(text) or _read_within_dynasty(text)
    if not span:
        raise DateError("it is not a dynasty, reign, year or century that is known here")
    return span


def _as_full_decade(found: re.Match[str]) -> str:
    """Turns 20世紀30年代 into 1930年代."""
    century, decade = found.groups()
    return f"{int(century) - 1}{decade}"


def _read_one(text: str) -> Span | None:
    """Returns the span of a single Western or named date, or None if the text is neither."""
    western = _WESTERN.fullmatch(text)
    if western and western["unit"]:
        return _western_span(western, western["unit"])
    named = _NAMED.fullmatch(text)
    if named and (named["dynasty"] or named["reign"]):
        return _named_span(named)
    return None


def _read_joined(text: str) -> Span | None:
    """Returns the span of two dates with a word such as "to" or "or" between them."""
    for joint in _JOINT.finditer(text):
        left = text[: joint.start()]
        right = text[joint.end() :]
        western_left = _WESTERN.fullmatch(left)
        western_right = _WESTERN.fullmatch(right)
        if western_left and western_right:
            return _western_range(western_left, western_right)
        start = _read_one(left) or _read_adjoining(left)
        if not start:
            continue
        end = _read_one(right) or _read_adjoining(right)
        if not end:
            continue
        return hull([start, end]) if joint[0] in _JOINTS_MEANING_OR else between(start, end)
    return None


def _read_adjoining(text: str) -> Span | None:
    """Returns the span of two dynasties named side by side. Two that did not adjoin are more likely another word."""
    found = _TWO_DYNASTIES.fullmatch(text)
    if not found:
        return None
    earlier = DYNASTIES[found[1]]
    later = DYNASTIES[found[2]]
    if earlier.first < later.first <= earlier.last + 1:
        return hull([earlier, later])
    return None


def _read_within_dynasty(text: str) -> Span | None:
    """Returns the years that a dynasty shares with the Western date that follows its name."""
    found = _DYNASTY_AND_YEARS.fullmatch(text)
    if not found:
        return None
    dynasty = DYNASTIES[found[1]]
    years = read_chinese(found[2])
    if dynasty.gap(years) > 0:
        raise DateError(f"{years} is not in {dynasty}, which its name means")
    return Span(max(dynasty.first, years.first), min(dynasty.last, years.last), dynasty.realm)


def _named_span(named: re.Match[str]) -> Span | None:
    """Returns the span of a match of `_NAMED`, or None if its names do not surely belong together."""
    has_emperor_without_reign = named["emperor"] and not named["reign"]
    if has_emperor_without_reign and not _SURE_EMPEROR.fullmatch(named["dynasty"] + named["emperor"]):
        return None
    spans = _reign_spans(named) if named["reign"] else [DYNASTIES[named["dynasty"]]]
    if not spans:
        return None
    if named["japan"] and spans[0].realm != "other":
        return None
    if not named["printed"]:
        if spans[0].last == STILL_RUNNING:
            raise DateError("it has no end")
        return hull(spans)
    printed = Span(int(named["printed"]), int(named["printed_last"] or named["printed"]), spans[0].realm)
    # A Chinese year ends in the first weeks of the next Western one.
    fits_its_name = any(printed.gap(span) <= 1 for span in spans)
    if printed.first > printed.last or not fits_its_name:
        raise DateError(f"{printed} is not in {hull(spans)}, which its name means")
    return printed


def _reign_spans(named: re.Match[str]) -> list[Span]:
    """Returns a span for each reign that the match may mean, or for its given year. A name may have served twice."""
    dynasty = named["dynasty"]
    spans = []
    for reign in REIGNS[named["reign"]]:
        if dynasty and reign.house not in dynasty:  # 北宋 (Northern Song) has the reigns of 宋 (Song).
            continue
        if reign.house == _YUAN_DYNASTY and reign.span.last < DYNASTIES[_YUAN_DYNASTY].first:
            # The Mongols' first reigns began under the Song, which they are no part of.
            spans.append(replace(reign.span, realm="other"))
        else:
            spans.append(reign.span)
    if not spans or not named["year"]:
        return spans

    year_of_reign = 1 if named["year"] == _FIRST_YEAR else _read_number(named["year"])
    years = []
    for span in spans:
        year = span.first + year_of_reign - 1
        if span.first <= year <= span.last:
            years.append(Span(year, year, span.realm))
    if not years:
        raise DateError("that reign had no such year")
    return years


def _western_range(left: re.Match[str], right: re.Match[str]) -> Span:
    """Returns the span between two matches of `_WESTERN`. The left may leave its unit to the right, as in 18-19世紀."""
    if not right["unit"] or (right["before"] and not left["before"]):
        raise DateError("it is not clear what its numbers count")
    start = _western_span(left, left["unit"] or right["unit"])
    if left["before"] and not right["before"] and not right[0].startswith(_WESTERN_CALENDAR):
        raise DateError("it does not say whether its end is before the common era")
    return between(start, _western_span(right, right["unit"]))


def _western_span(western: re.Match[str], unit: str) -> Span:
    """Returns the span of a match of `_WESTERN`, whose number counts years, decades or centuries."""
    number = _read_number(western["number"])
    is_bce = bool(western["before"])
    if unit == _CENTURY:
        first = max(1, 100 * number - 100)
        last = 100 * number
        may_be_of_another_calendar = False
    elif unit == _YEAR:
        first = last = number
        may_be_of_another_calendar = number < 1000  # Taiwan's year 105 was 2016.
    else:
        first = number
        last = number + (9 if number % 100 else 99)  # "1800s" is the century.
        may_be_of_another_calendar = number < 100
    names_its_calendar = is_bce or western[0].startswith(_WESTERN_CALENDAR)
    if number == 0 or (may_be_of_another_calendar and not names_its_calendar):
        raise DateError("it does not say from when its year is counted")
    return Span(-last, -first) if is_bce else Span(first, last)


def _read_number(text: str) -> int:
    """Returns the value of a numeral, which may have hundreds and tens (二十四) or only digits (一九二五, 38)."""
    text = text.replace("廿", "二十").replace("卅", "三十")  # These are short for 20 and 30.
    for mark, size in (("百", 100), ("十", 10)):
        if mark in text:
            before, _, after = text.partition(mark)
            multiple = _read_number(before) if before else 1
            remainder = _read_number(after) if after else 0
            return size * multiple + remainder
    return int("".join(_DIGITS.get(character, character) for character in text))
