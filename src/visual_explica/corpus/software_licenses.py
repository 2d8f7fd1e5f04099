"""Reads the SPDX ids of permissive licenses, which a user's own pictures may have, and finds their notices."""

import re
from collections.abc import Iterable
from pathlib import Path

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from visual_explica.core.text_files import read_text
from visual_explica.corpus.licenses import License

# Each license that demands a notice, with words by which its text is known.
_WITH_NOTICE = {
    "MIT": "permission is hereby granted free of charge",
    "ISC": "permission to use copy modify and or distribute",
    "BSD-2-Clause": "redistribution and use in source and binary forms",
    "BSD-3-Clause": "redistribution and use in source and binary forms",
    "Apache-2.0": "apache license",
}
_WITHOUT_NOTICE = ("Unlicense", "MIT-0", "0BSD")
_NOTICE_FILE = re.compile(r"(licen[cs]e|copying|notice)\b.*", re.IGNORECASE)
_MAX_NOTICE_BYTES = 100_000
NOTICE_BY_LINK = "The terms of its license are at"


def software_license(cell: str) -> License | None:
    """Returns the license that a cell names by its SPDX id, if it allows copying and changing a picture."""
    name = re.sub(r"^the\s+|\s+licen[cs]e\b", "", cell.strip(), flags=re.IGNORECASE)
    try:
        spdx_id = canonicalize_license_expression("-".join(name.split()))
    except InvalidLicenseExpression:
        return None
    is_permissive = spdx_id in _WITH_NOTICE or spdx_id in _WITHOUT_NOTICE
    return License(spdx_id, f"https://spdx.org/licenses/{spdx_id}.html") if is_permissive else None


def demands_notice(code: str) -> bool:
    return code in _WITH_NOTICE


def is_notice(code: str, text: str) -> bool:
    """Says whether a text has a line of copyright, or the terms of this license."""
    return bool(re.search(r"copyright|\(c\)|\N{COPYRIGHT SIGN}", text, re.IGNORECASE)) or _has_terms(code, text)


def _has_terms(code: str, text: str) -> bool:
    return _WITH_NOTICE[code] in " ".join(re.findall(r"\w+", text.lower()))


def notice_by_link(author: str | None, license_url: str | None) -> str:
    """Returns the notice for a picture whose license's file has not been found."""
    return f"Copyright {author or 'its authors'}. {NOTICE_BY_LINK} {license_url}"


def find_notice(code: str, folders: Iterable[Path]) -> str | None:
    """Returns the text of this license's files, such as LICENSE, in the first of the folders that has any."""
    for folder in folders:
        paths = [path for path in sorted(folder.glob("*")) if _NOTICE_FILE.fullmatch(path.name) and path.is_file()]
        texts = {path: read_text(path).strip() for path in paths if path.stat().st_size <= _MAX_NOTICE_BYTES}
        own = [text for text in texts.values() if _has_terms(code, text)]
        if own:
            notices = [text for path, text in texts.items() if path.stem.upper() == "NOTICE" and text not in own]
            return "\n\n".join([*own, *notices])
    return None
