"""Keeps a release from promising more than its pictures' licenses allow."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from visual_explica.core.license_ids import hub_license
from visual_explica.release.files import CARD
from visual_explica.release.tables import Row
from visual_explica.workspace.status import counted

# Hugging Face's id for terms that are none of its listed licenses.
OTHER = "other"
# The Hub takes no other file as the link to a license.
LICENSE_FILE = "LICENSE.md"
MIXED_LICENSES = """# Licenses

No single license covers this dataset. Each picture keeps its own, which [ATTRIBUTION.md](ATTRIBUTION.md) gives.
The section "Licenses" of [README.md](README.md) has the terms for the texts and the collection.
"""
_NOT_STATED = "unknown"

# What each term of a license code means for someone who uses the picture.
_TERMS = {
    "nc": "may not be used commercially",
    "nd": "may not be changed",
    "sa": "must be shared alike",
    "by": "must be credited",
    "unknown": "came with no known license",
}


def limits_beyond(license: str | None, images: Iterable[Row]) -> list[str]:
    """Returns a clause for each restriction that some pictures have and the collection's license does not."""
    own_terms = (_as_id(license) or "").casefold().replace(" ", "-").split("-")
    counts = Counter(
        term for image in images for term in ("by" if image.get("notice") else image["license"]).split("-")
    )
    return [
        counted(counts[term], "picture", meaning, meaning)
        for term, meaning in _TERMS.items()
        if counts[term] and term not in own_terms
    ]


def promises_too_much(license: str | None, images: Iterable[Row]) -> bool:
    """Returns whether `license`, as that of the whole release, would allow what some picture's does not."""
    return _as_id(license) not in (None, _NOT_STATED, OTHER) and bool(limits_beyond(license, images))


def header_license(license: str | None, images: Iterable[Row]) -> dict[str, str]:
    """Returns the fields of a card's header that state the license of the whole release."""
    if promises_too_much(license, images):
        return {"license": OTHER, "license_name": "mixed-licenses", "license_link": LICENSE_FILE}
    return {"license": _as_id(license) or _NOT_STATED}


def license_in_header(release: Path) -> str | None:
    """Returns the license that a release's card states for the whole of it."""
    found = re.search(r"^license: (.+)$", (release / CARD).read_text(encoding="utf-8"), re.MULTILINE)
    return found[1] if found else None


def license_files(license: str | None, images: Iterable[Row]) -> dict[str, str]:
    """Returns the file to which the card's header links, by its name, if it links to one."""
    return {LICENSE_FILE: MIXED_LICENSES} if promises_too_much(license, images) else {}


def _as_id(license: str | None) -> str | None:
    return license and (hub_license(license) or license)
