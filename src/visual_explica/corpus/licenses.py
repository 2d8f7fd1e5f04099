"""Recognises Creative Commons licenses, however they are typed."""

import re
from dataclasses import dataclass
from functools import lru_cache

from visual_explica.core.reasons import Reason
from visual_explica.core.settings import CorpusConfig

UNKNOWN = "unknown"

_CODES = ("by", "by-sa", "by-nc", "by-nc-sa", "by-nd", "by-nc-nd")
_URL = re.compile(r"(?:https?://)?(?:www\.)?creativecommons\.org/(?:licenses|publicdomain)/([a-z-]+)(?:/(\d\.\d))?\S*")
_SPELLED_OUT = {
    r"creative\W*commons": "cc",
    r"attribution": "by",
    r"non\W*commercial": "nc",
    r"share\W*alike": "sa",
    r"no\W*deriv(?:ative)?s?(?:\W*works)?": "nd",
    r"public\W*domain(?:\W*mark)?|\bpdm?\b": "publicdomain",
    r"cc\W*(?:0|zero)\b": "zero",
}
_FILLER = {"cc", "license", "licence", "international", "generic", "unported", "universal"}
_DEDICATIONS = {"zero": "cc0", "publicdomain": "public-domain", "mark": "public-domain"}


@dataclass(frozen=True)
class License:
    code: str
    url: str | None = None


@lru_cache(maxsize=1024)
def parse_license(text: str) -> License:
    """Reads `by-sa`, `CC BY-SA 4.0`, `Attribution-ShareAlike` or a deed's URL. Anything else is unknown."""
    typed = text.strip().casefold().replace("_", " ")
    if link := _URL.fullmatch(typed):
        code = _code(link[1].split("-"))
        return License(code, None if code == UNKNOWN else text.strip())
    version = re.search(r"\b[1-4][.,][05]\b", typed)
    typed = typed.replace(version[0], " ") if version else typed
    for pattern, short in _SPELLED_OUT.items():
        typed = re.sub(pattern, f" {short} ", typed)
    code = _code(re.findall(r"\w+", typed))
    if version and code in _CODES:
        return License(code, f"https://creativecommons.org/licenses/{code}/{version[0].replace(',', '.')}/")
    return License(code)


def license_objection(code: str, config: CorpusConfig) -> Reason | None:
    if code == UNKNOWN and not config.allow_unknown_licenses:
        return Reason.UNKNOWN_LICENSE
    if code.endswith("-nd") and not config.allow_no_derivatives:
        return Reason.NO_DERIVATIVES
    return None


def _code(words: list[str]) -> str:
    terms = set(words) - _FILLER
    if len(terms) == 1 and (dedication := _DEDICATIONS.get(next(iter(terms)))):
        return dedication
    return next((code for code in _CODES if set(code.split("-")) == terms), UNKNOWN)
