"""Recognises Creative Commons licenses however they are typed, and never guesses one upward."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from operator import attrgetter
from typing import Any

from visual_explica.core.reasons import Reason
from visual_explica.core.settings import CorpusConfig
from visual_explica.pictures.records import Listing

UNKNOWN = "unknown"
CONFLICT = "conflict"
# Raise this when any row's license is read differently. Indexes then read their tables' licenses again.
LICENSES_VERSION = 3

_CODES = ("by", "by-sa", "by-nc", "by-nc-sa", "by-nd", "by-nc-nd")
_DEED = re.compile(
    r"(?:https?://)?(?:www\.)?creativecommons\.org/(?:licenses|publicdomain)/([a-z-]+)[^\s\"<>()]*", re.IGNORECASE
)
_VERSION = re.compile(r"(?<![\d.])v?([1-4])(?:[.,]([015]))?(?![\d.]*\d)(?![a-z])")
# The jurisdictions to which versions before 4.0 were ported, by the codes in their deeds' addresses.
_PORTS = dict(
    each.replace("_", " ").split("=")
    for each in """
    am=armenia ar=argentina at=austria au=australia az=azerbaijan be=belgium bg=bulgaria br=brazil ca=canada
    ch=switzerland cl=chile cn=china(?:_mainland)? co=colombia cr=costa_rica cz=czech_republic de=germany|deutschland
    dk=denmark ec=ecuador ee=estonia eg=egypt es=spain fi=finland fr=france ge=georgia gr=greece gt=guatemala
    hk=hong_kong hr=croatia hu=hungary ie=ireland igo=intergovernmental(?:_organi[sz]ation)? il=israel in=india
    it=italy|italia jp=japan kr=(?:south_)?korea lu=luxembourg mk=macedonia mt=malta mx=mexico my=malaysia
    nl=netherlands no=norway nz=new_zealand pe=peru ph=philippines pl=poland pr=puerto_rico pt=portugal ro=romania
    rs=serbia scotland=(?:uk_)?scotland se=sweden sg=singapore si=slovenia th=thailand tw=taiwan ug=uganda
    uk=(?:uk_)?england_(?:and_)?wales us=united_states|usa ve=venezuela vn=vietnam za=south_africa
    """.split()  # noqa: SIM905
)
_PORT = re.compile(r"(?<=\d) (?:" + "|".join(f"(?P<_{code}>{name}|{code})" for code, name in _PORTS.items()) + r")\b")
_SPELLED_OUT = {
    r"creative\W*commons": "cc",
    r"attribution|\bccby": "by",
    r"non\W*commercial": "nc",
    r"share\W*alike": "sa",
    r"no\W*deriv(?:ative)?s?(?:\W*works)?": "nd",
    # Wikimedia Commons' templates, which go on to say why.
    r"^pd\W(?:us|usgov|old|self|author|user|art|scan|anon|ineligible|textlogo|shape|nasa|1923|1996)(?:-\w+)*$": "pd",
    r"public\W*domain(?:\W*mark)?|\bpdm\b|(?:u\.?s\.?|united states) government work": "pd",
    r"cc\W*(?:0|zero)\b": "zero",
}
_FILLER = {
    "cc", "license", "licence", "licensed", "under", "international", "generic", "unported", "universal", "public",
    "dedication", "deed", "migrated", "version",
}  # fmt: skip
_OTHER_TERMS = re.compile(
    r"all rights? reserved|copyrighted|in copyright|proprietary|gnu\.org/|artlibre\.org|opendatacommons\.org"
    r"|rightsstatements\.org/\w+/(?!NoC-US|NKC)",
    re.IGNORECASE,
)


# What a license may forbid or demand beyond credit.
_RESTRICTIONS = frozenset(("nc", "nd", "sa"))
_ONLY_A_LINK = re.compile(r"\s*https?://\S+\s*", re.IGNORECASE)
# No license takes this many characters to name. Of a longer cell, only the start is read, and it is never understood.
_MAX_CHARACTERS = 2000


@dataclass(frozen=True)
class License:
    """`note` is what was said, where that is not understood or contradicts itself."""

    code: str
    url: str | None = None
    note: str | None = None


@lru_cache(maxsize=1024)
def parse_license(*cells: str, version: str = "") -> License:
    """Returns the license that all of a row's cells state together, whatever their order.

    A cell may say `by-sa`, `CC BY-SA 3.0 de` or `Attribution-ShareAlike`, or hold a deed's URL.
    """
    said = " and ".join(repr(cell[:_MAX_CHARACTERS]) for cell in dict.fromkeys(cells) if cell)
    if any(len(cell) > _MAX_CHARACTERS for cell in cells):
        return License(CONFLICT if any(restricts(cell) for cell in cells) else UNKNOWN, note=said)
    links = [_from_deed(link) for cell in cells for link in _DEED.finditer(cell)]
    words = [_from_words(_DEED.sub(" ", cell), version) for cell in cells]
    known = [each for each in (*links, *words) if each.code != UNKNOWN]
    notes = [each.note for each in words if each.note]

    has_other_terms = bool(_OTHER_TERMS.search(said)) or any(link.code == UNKNOWN for link in links)
    if not known:
        return License(UNKNOWN, note=said if notes or has_other_terms else None)
    if has_other_terms or disagree(each.code for each in known):
        return License(CONFLICT, note=said)

    stated = known[0]
    own_terms = set(stated.code.split("-"))
    for note in notes:
        if (_terms(note) & _RESTRICTIONS) - own_terms:
            return License(CONFLICT, note=said)
    # A note such as "ask me first" is not overruled by another cell, unless that forbids more.
    has_unread_note = any(not _ONLY_A_LINK.fullmatch(note) and not _terms(note) <= own_terms for note in notes)
    if has_unread_note and "nd" not in own_terms:
        return License(UNKNOWN, note=said)
    return stated


def restricts(text: str) -> bool:
    """Returns whether a text about rights names other terms, or a restriction such as NonCommercial."""
    return bool(_OTHER_TERMS.search(text) or _terms(text) & _RESTRICTIONS)


def disagree(codes: Iterable[str]) -> bool:
    return len(set(map(family, codes))) > 1


def family(code: str) -> str:
    """Corpora use these two for one another, and neither restricts anything."""
    return "public-domain" if code == "cc0" else code


def license_objection(code: str, config: CorpusConfig) -> Reason | None:
    if code == CONFLICT:
        return Reason.LICENSE_CONFLICT
    if code == UNKNOWN and not config.allow_unknown_licenses:
        return Reason.UNKNOWN_LICENSE
    if code.endswith("-nd") and not config.allow_no_derivatives:
        return Reason.NO_DERIVATIVES
    if is_non_commercial(code) and not config.allow_non_commercial:
        return Reason.NON_COMMERCIAL
    return None


def is_non_commercial(code: str) -> bool:
    return "nc" in code.split("-")


def states_license(listing: Listing) -> bool:
    return listing.license != UNKNOWN or bool(listing.license_note)


def merge_listings(listings: Sequence[Listing]) -> Listing:
    """Of one picture: the first that states a license, with the credits that only others have."""
    stated = list(filter(states_license, listings))
    names = ("author", "copyright", "webpage_url")
    ordered = [*stated, *listings]
    credits: dict[str, Any] = {name: next(filter(None, map(attrgetter(name), ordered)), None) for name in names}
    credits["details"] = tuple(dict.fromkeys(row for each in ordered for row in each.details))
    if disagree(each.license for each in stated):
        said = " but ".join(f"{each.license_note or each.license} in {each.place or each.location}" for each in stated)
        credits |= {"license": CONFLICT, "license_note": said}
    return replace(ordered[0], **credits)


def _from_deed(link: re.Match[str]) -> License:
    terms = {{"mark": "pd", "publicdomain": "pd"}.get(term, term) for term in link[1].lower().split("-")}
    return License(_code(terms | {"by"} if terms == {"nd"} else terms), link[0])


def _from_words(text: str, version: str) -> License:
    if text.strip().isdigit():  # Flickr's numbers, among others, which mean nothing without their list.
        return License(UNKNOWN)
    terms = _terms(text)
    code = _code(terms)
    if code == UNKNOWN:
        return License(UNKNOWN, note=text if terms else None)
    abbreviated = _abbreviated(text)
    number = _VERSION.search(abbreviated) or _VERSION.search(version)
    if not number or code not in _CODES:
        return License(code)
    port = _PORT.search(abbreviated)
    port_path = f"{port.lastgroup.removeprefix('_')}/" if port and port.lastgroup else ""
    return License(code, f"https://creativecommons.org/licenses/{code}/{number[1]}.{number[2] or 0}/{port_path}")


def _abbreviated(text: str) -> str:
    """Returns the text in lower case, with a license's terms as their codes, and with spaces for punctuation."""
    text = unicodedata.normalize("NFKC", text).strip().casefold().replace("_", " ")
    for pattern, short in _SPELLED_OUT.items():
        text = re.sub(pattern, f" {short} ", text)
    return re.sub(r"[^\w.,]+", " ", text)


def _terms(text: str) -> set[str]:
    """Returns the words that are left without a version, a jurisdiction and fillers such as "license"."""
    without_port = _PORT.sub(" ", _abbreviated(text))
    without_version = _VERSION.sub(" ", re.sub(r"(?<=\.\d),", " ", without_port))
    return set(re.findall(r"\w+", without_version)) - _FILLER


def _code(terms: set[str]) -> str:
    if terms and terms <= {"zero", "pd"}:
        return "cc0" if "zero" in terms else "public-domain"
    if "nd" in terms:  # Whatever else it says, it must not pass as merely unknown.
        return "by-nc-nd" if "nc" in terms else "by-nd"
    return next((code for code in _CODES if set(code.split("-")) == terms), UNKNOWN)
