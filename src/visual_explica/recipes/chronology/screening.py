"""The rules by which dated pictures are screened. None assumes a photo, or color."""

import re
from itertools import permutations

from visual_explica.core.reasons import Reason
from visual_explica.recipes.chronology.dates.periods import REIGNS, traditional
from visual_explica.recipes.chronology.settings import DateScreeningConfig
from visual_explica.screening.ocr import OcrText
from visual_explica.screening.rules import Rule, too_long, too_small
from visual_explica.screening.text_cues import has_date

_REIGN_NAMES = [name for name in REIGNS if not name.isascii()]
_CHINESE_DATE = re.compile(
    "|".join(
        (
            *_REIGN_NAMES,  # "乾隆" (Qianlong)
            "大[唐宋元明清]",  # "大明" (Great Ming)
            "年[製造鑄]",  # "年製" (made in the years of), which ends a reign mark
            "[通元重]寶",  # "通寶" (currency), which ends a coin's legend
            "[甲乙丙丁戊己庚辛壬癸][子丑寅卯辰巳午未申酉戌亥]",  # "甲子", a year of the sixty-year cycle
            "[〇零一二三四五六七八九十廿0-9]{2,4}年",  # "二十四年" (year 24)
        )
    )
)
# Any Chinese character, such as "清".
_CHINESE_CHARACTER = re.compile("[\u3400-\u9fff]")
# Of a coin's four characters, often only one is read. These two are on most coins.
_COIN_CHARACTERS = "通寶"
# A coin or a mark has no more characters than this, and OCR takes them in any order.
_MAX_LEGEND = 8
# An archive's label beside a painting begins with its dynasty: "宋人" (a Song artist), "明仇英山水軸" (a Ming scroll)
_LABEL = re.compile("^[唐宋元明清](?:人|.{2,}[卷軸冊圖图])", re.MULTILINE)
# "MDCCLXXVI", "M.DC.XX"
_ROMAN_YEAR = re.compile(r"\bM\.?(?:D\.?C{0,4}|CM|M)\.?[LXVI]{2,}\b")


def rules_for(category: str, config: DateScreeningConfig) -> list[Rule]:
    """Returns the rules that the pictures of this category must pass."""
    rules = [too_small(config.min_side), too_long(config.max_aspect_ratio)]
    may_show_dates = category.casefold() in {name.casefold() for name in config.allow_dates_in}
    if config.visible_dates and not may_show_dates:
        rules.append(Rule(Reason.VISIBLE_DATE, lambda picture: shows_date(picture.ocr_text()), reads_text=True))
    return rules


def shows_date(ocr_text: OcrText) -> bool:
    """Returns whether the text in a picture has a date, a reign mark, a coin's legend or a label with a dynasty."""
    if has_date(ocr_text.lines) or _ROMAN_YEAR.search(ocr_text.text) or _LABEL.search(ocr_text.text):
        return True
    return _has_dated_line(ocr_text) or _has_dated_legend(ocr_text)


def _has_dated_line(ocr_text: OcrText) -> bool:
    """Returns whether a line has a Chinese date, read either way. Old inscriptions run from right to left."""
    lines = [traditional(line) for line in ocr_text.lines]
    return any(_CHINESE_DATE.search(line) or _CHINESE_DATE.search(line[::-1]) for line in lines)


def _has_dated_legend(ocr_text: OcrText) -> bool:
    """Returns whether the few characters of a coin or a mark tell a date, in whatever order they were read."""
    characters = _CHINESE_CHARACTER.findall(traditional(ocr_text.text + ocr_text.signs))
    if len(characters) > _MAX_LEGEND:
        return False
    if any(sign in _COIN_CHARACTERS for sign in traditional(ocr_text.signs)):
        return True
    return any(_CHINESE_DATE.search(one + other) for one, other in permutations(characters, 2))
