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
            *_REIGN_NAMES,
            "大[唐宋元明清]",
            "年[製造鑄]",
            "[通元重]寶",
            "[甲乙丙丁戊己庚辛壬癸][子丑寅卯辰巳午未申酉戌亥]",
            "[〇零一二三四五六七八九十廿0-9]{2,4}年",
        )
    )
)
# A coin or a mark has no more characters than this, and OCR takes them in any order.
_MAX_LEGEND = 8
# An archive's label beside a painting begins with its dynasty.
_LABEL = re.compile("^[唐宋元明清](?:人|.{2,}[卷軸冊圖图])", re.MULTILINE)
_ROMAN_YEAR = re.compile(r"\bM\.?(?:D\.?C{0,4}|CM|M)\.?[LXVI]{2,}\b")


def rules_for(category: str, config: DateScreeningConfig) -> list[Rule]:
    rules = [too_small(config.min_side), too_long(config.max_aspect_ratio)]
    if config.visible_dates and category.casefold() not in map(str.casefold, config.allow_dates_in):
        rules.append(Rule(Reason.VISIBLE_DATE, lambda picture: shows_date(picture.ocr_text()), reads_text=True))
    return rules


def shows_date(reading: OcrText) -> bool:
    if has_date(reading.lines) or _ROMAN_YEAR.search(reading.text) or _LABEL.search(reading.text):
        return True
    # Old inscriptions run from right to left.
    texts = [traditional(line)[::step] for line in reading.lines for step in (1, -1)]
    characters = re.findall("[\u3400-\u9fff]", traditional(reading.text + reading.signs))
    if len(characters) <= _MAX_LEGEND:
        if set(traditional(reading.signs)) & set("通寶"):  # Of a coin's four characters, often only one is read.
            return True
        texts += map("".join, permutations(characters, 2))
    return any(map(_CHINESE_DATE.search, texts))
