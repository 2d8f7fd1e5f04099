"""Dates in Chinese characters: a dynasty, perhaps an emperor, a reign and its year, or a Western year or century."""

import re
from dataclasses import replace

from visual_explica.recipes.chronology.dates.periods import DYNASTIES, REIGNS, traditional
from visual_explica.recipes.chronology.dates.spans import DateError, Span, between, hull, roughly

_DIGITS = dict(zip("〇零一二三四五六七八九", (0, 0, *range(1, 10)), strict=True))
_NUMBER = "[0-9〇零一二三四五六七八九十百廿卅]+"
_DYNASTY, _REIGN = (
    "|".join(sorted((name for name in names if not name.isascii()), key=len, reverse=True))
    for names in (DYNASTIES, REIGNS)
)
# Where in a dynasty its "late period" begins is a matter of opinion, so the whole of it is taken.
_PART = "(?:[早中晚前後后初末]{1,2}(?:期|葉|年)?|[上下]半葉?)?"
_DAY = f"(?:(?:閏?(?:{_NUMBER}|正)月(?:初?{_NUMBER}日)?)|[春夏秋冬])?"
_PRINTED = r"(?:\((?:[西公]元)?(?P<printed>[0-9]{3,4})年?(?:-(?P<printed_last>[0-9]{3,4})年?)?\))?"
_NAMED = re.compile(
    f"(?:中國|(?P<japan>日本)|中華(?=民國))?(?:大?(?P<dynasty>{_DYNASTY})(?:時代|時期|朝|代)?)?(?P<emperor>.[宗祖帝])?"
    f"(?:(?P<reign>{_REIGN})(?:時代|時期|年間|朝)?(?:(?P<year>元|{_NUMBER})年|[甲乙丙丁戊己庚辛壬癸].年?)?)?"
    f"{_PART}{_PRINTED}{_DAY}"
)
_WESTERN = re.compile(f"(?:[西公]元)?(?P<before>前)?(?P<number>{_NUMBER})(?P<unit>年代|年|世紀)?(?(unit){_PART}){_DAY}")
# Most dynasties share their names with others, or had rulers before they began, so an emperor alone may be outside.
_SURE_EMPEROR = re.compile("唐(?:高祖|[^莊庄明元]宗)|[北南]?宋.宗|宋太祖|明.[宗祖]")
_STILL_RUNNING = REIGNS["民國"][0].span.last
_JOINT = re.compile("[至到或~、-]")


def read_chinese(text: str) -> Span:
    plain = re.sub(r"[\s,·]", "", traditional(text))
    plain = re.sub("(?<!前)([0-9]{2})世紀([1-9]0年代)", lambda found: f"{int(found[1]) - 1}{found[2]}", plain)
    if plain.startswith("約"):
        return roughly(read_chinese(plain[1:]))
    # 至 joins two dates, and also begins the names of reigns, so a reading as one date comes first.
    if span := _one(plain):
        return span
    for joint in _JOINT.finditer(plain):
        left, right = plain[: joint.start()], plain[joint.end() :]
        if (first := _WESTERN.fullmatch(left)) and (last := _WESTERN.fullmatch(right)):
            return _western_range(first, last)
        if (start := _one(left) or _adjoining(left)) and (end := _one(right) or _adjoining(right)):
            return hull([start, end]) if joint[0] in "或、" else between(start, end)
    if span := _adjoining(plain) or _within_dynasty(plain):
        return span
    raise DateError("it is not a dynasty, reign, year or century that is known here")


def _one(text: str) -> Span | None:
    if (found := _WESTERN.fullmatch(text)) and found["unit"]:
        return _western(found, found["unit"], bool(found["before"]))
    if not (found := _NAMED.fullmatch(text)) or not (found["dynasty"] or found["reign"]):
        return None
    if found["emperor"] and not (found["reign"] or _SURE_EMPEROR.fullmatch(found["dynasty"] + found["emperor"])):
        return None
    spans = _reign_spans(found) if found["reign"] else [DYNASTIES[found["dynasty"]]]
    if not spans or (found["japan"] and spans[0].realm != "other"):
        return None
    if not found["printed"]:
        if spans[0].last == _STILL_RUNNING:
            raise DateError("it has no end")
        return hull(spans)
    printed = Span(int(found["printed"]), int(found["printed_last"] or found["printed"]), spans[0].realm)
    # A Chinese year ends in the first weeks of the next Western one.
    if printed.first > printed.last or not any(printed.gap(span) <= 1 for span in spans):
        raise DateError(f"{printed} is not in {hull(spans)}, which its name means")
    return printed


def _reign_spans(found: re.Match[str]) -> list[Span]:
    """A name may have served twice."""
    reigns = [each.span for each in REIGNS[found["reign"]] if each.house in (found["dynasty"] or each.house)]
    if any(each.house == "元" for each in REIGNS[found["reign"]]):
        # The Mongols' first reigns began under the Song, which they are no part of.
        reigns = [replace(each, realm="other") if each.last < DYNASTIES["元"].first else each for each in reigns]
    if not found["year"]:
        return reigns
    years = [(each.first + (1 if found["year"] == "元" else _number(found["year"])) - 1, each) for each in reigns]
    if reigns and not any(each.first <= year <= each.last for year, each in years):
        raise DateError("that reign had no such year")
    return [Span(year, year, each.realm) for year, each in years if each.first <= year <= each.last]


def _adjoining(text: str) -> Span | None:
    """As in 宋金 and 明末清初. Two that did not adjoin are more likely another word."""
    found = re.fullmatch(f"({_DYNASTY}){_PART}({_DYNASTY}){_PART}", text)
    spans = [DYNASTIES[name] for name in found.groups()] if found else []
    return hull(spans) if spans and spans[0].first < spans[1].first <= spans[0].last + 1 else None


def _within_dynasty(text: str) -> Span | None:
    """As in 清18世紀."""
    if not (found := re.fullmatch(f"({_DYNASTY})[朝代]?([0-9].*(?:世紀|年代?){_PART})", text)):
        return None
    dynasty, years = DYNASTIES[found[1]], read_chinese(found[2])
    if dynasty.gap(years) > 0:
        raise DateError(f"{years} is not in {dynasty}, which its name means")
    return Span(max(dynasty.first, years.first), min(dynasty.last, years.last), dynasty.realm)


def _western_range(left: re.Match[str], right: re.Match[str]) -> Span:
    if not (unit := right["unit"]) or (right["before"] and not left["before"]):
        raise DateError("it is not clear what its numbers count")
    start, before = _western(left, left["unit"] or unit, bool(left["before"])), bool(right["before"])
    if left["before"] and not before and not right[0].startswith(("西元", "公元")):
        raise DateError("it does not say whether its end is before the common era")
    return between(start, _western(right, unit, before))


def _western(found: re.Match[str], unit: str, before: bool) -> Span:
    number = _number(found["number"])
    if unit == "世紀":
        first, last = max(1, 100 * number - 100), 100 * number
    elif number >= 100 or before or found[0].startswith(("西元", "公元")):
        first, last = number, number + (0 if unit == "年" else 9 if number % 100 else 99)
    else:
        raise DateError("it does not say from when its year is counted")
    if not number or (unit == "年" and 100 <= number < 1000 and not found[0].startswith(("西元", "公元", "前"))):
        raise DateError("it does not say from when its year is counted")  # Taiwan's year 105 was 2016.
    return Span(-last, -first) if before else Span(first, last)


def _number(text: str) -> int:
    text = text.replace("廿", "二十").replace("卅", "三十")
    for mark, size in (("百", 100), ("十", 10)):
        if mark in text:
            high, _, low = text.partition(mark)
            return size * (_number(high) if high else 1) + (_number(low) if low else 0)
    return int("".join(str(_DIGITS.get(each, each)) for each in text))
