"""Rewrites German, French and Dutch dates in English. Patterns are for lower case without accents."""

import re
from collections.abc import Callable

from visual_explica.recipes.chronology.dates.calendars import roman_number

_WORDS = {
    "ca": "um|gegen|etwa|zirka|wohl|vermutlich|vers|environ|probablement|omstreeks|rond|ongeveer|waarschijnlijk",
    "before": "vor|avant|voor",
    "after": "nach|apres|na",
    "between": "zwischen|entre|tussen",
    "and": "und|et|en",
    "to": "bis|tot|a|au",
    "or": "oder|ou",
    "century": r"jahrhunderts?|jahrh|jhdt?|jhs?|siecles?|eeuw",
    "millennium": r"jahrtausends?|jt|millenaire",
    "half": "halfte|moitie|helft",
    "third": "drittel|tiers",
    "quarter": "viertel|quart|kwart",
    "early": r"anfang|beginn|fruhes|debut|begin|vroege?",
    "mid": "mitte|milieu|midden",
    "late": r"ende|spates|fin|einde?|laat|late",
    "1th": r"erste[srn]?|premiere?|eerste",
    "2th": r"zweite[srn]?|seconde|deuxieme|tweede",
    "3th": r"dritte[srn]?|troisieme|derde",
    "4th": r"vierte[srn]?|quatrieme|vierde",
    "last": r"letzte[srn]?|derniere?|laatste",
    "january": "januar|janner|janvier|januari",
    "february": "februar|fevrier|februari",
    "march": "marz|mars|maart",
    "april": "avril",
    "may": "mai|mei",
    "june": "juni|juin",
    "july": "juli|juillet",
    "august": "aout|augustus",
    "october": "oktober|octobre",
    "september": "septembre",
    "november": "novembre",
    "december": "dezember|decembre",
    "": "des|der|du|de|le|van|het|im|am|von",
}

# Each is a pattern and its replacement. They apply in this order.
_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    # "v. chr.", "av. j.-c.", "voor christus"
    (r"\b(?:v\.?|vor|voor) ?chr(?:istus)?\b\.?|\bv\. ?u\. ?z\b\.?|\bav(?:ant|\.)? ?j\.?-? ?c\b\.?", " bce"),
    (r"\b(?:n\.?|nach|na) ?chr(?:istus)?\b\.?|\bap(?:res|r?\.?) ?j\.?-? ?c\b\.?", " ce"),
    # "xixe" -> "19th"
    (r"\b([ivx]{1,6})(?:e|er|eme)\b", lambda found: f"{roman_number(found[1])}th"),
    # "1920er jahre", "annees 1920" and "jaren 1920" -> "1920s"
    (r"\b(\d{3}0)er(?: jahren?)?\b", r"\1s"),
    (r"\b(?:les )?(?:annees|jaren) (\d{3}0)\b", r"\1s"),
    # "19.", "17e", "18de" and "1ere" are ordinals.
    (r"(?<![\d.])(\d\d?)(?:\.(?!\d)|(?:e|de|ste|er|ere|re|eme|nde?)\b)", r"\1th "),
    # "v. 1850", "19th s."
    (r"^v\. ?(?=\d)", "ca "),
    (r"(?<=th) +s\b\.?", " century"),
    # In Dutch, "of" is "or".
    (r"(?<=\d) of (?=\d)", " or "),
    # "en 1850" -> "1850"
    (r"^en ", ""),
    *((rf"\b(?:{foreign})\b", english) for english, foreign in _WORDS.items()),
    (r" +", " "),
]


def in_english(text: str) -> str:
    """Returns the date with every word that is known in English. Any other stays, and has the date refused."""
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text.strip()
