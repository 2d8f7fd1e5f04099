"""Turns the usual names of a dataset's license into the ids that the Hugging Face Hub takes."""

import difflib
import re

from visual_explica.core.errors import InputError

# The Hub's ids that suit data. It has further ones for models' weights.
_HUB_IDS = """afl-3.0 agpl-3.0 apache-2.0 artistic-2.0 bsd bsd-2-clause bsd-3-clause bsd-3-clause-clear bsl-1.0 c-uda cc
    cc0-1.0 cc-by-2.0 cc-by-2.5 cc-by-3.0 cc-by-4.0 cc-by-sa-3.0 cc-by-sa-4.0 cc-by-nc-2.0 cc-by-nc-3.0 cc-by-nc-4.0
    cc-by-nd-4.0 cc-by-nc-nd-3.0 cc-by-nc-nd-4.0 cc-by-nc-sa-2.0 cc-by-nc-sa-3.0 cc-by-nc-sa-4.0 cdla-sharing-1.0
    cdla-permissive-1.0 cdla-permissive-2.0 ecl-2.0 epl-1.0 epl-2.0 etalab-2.0 eupl-1.1 eupl-1.2 gfdl gpl gpl-2.0
    gpl-3.0 isc lgpl lgpl-2.1 lgpl-3.0 lgpl-lr mit mpl-2.0 ms-pl odbl odc-by ofl-1.1 openrail osl-3.0 pddl unlicense
    wtfpl zlib other unknown""".split()  # noqa: SIM905
# Patterns in a name, and what stands for each in an id. They are applied in this order.
_SPELLINGS = {
    r"https?://(www\.)?creativecommons\.org/publicdomain/zero/": "cc0 ",
    r"https?://(www\.)?creativecommons\.org/licenses/": "cc ",
    r"/(legalcode|deed)\b.*|\(cc.*\)": "",
    r"creative.commons": "cc",
    r"cc.(zero|0)": "cc0",
    r"attribution": "by",
    r"non.?commercial": "nc",
    r"share.?alike": "sa",
    r"no.?deriv\w*": "nd",
    r"\b(the|international|unported|generic|universal|public(?= licen)|licen[sc]e|version)\b|v(?=[0-9])": " ",
    r"(?<![0-9.c])([1-4])\s*$": r" \1.0",
    r"^cc0$": "cc0 1.0",
    r"^(odbl|odc.by|pddl).1\.0$": r"\1",
}


def hub_license(name: str) -> str | None:
    """Returns the id of a license as people write it, such as "CC BY-SA 4.0", or None if the Hub has none."""
    text = name.strip().casefold()
    for pattern, replacement in _SPELLINGS.items():
        text = re.sub(pattern, replacement, text).strip()
    return next((hub_id for hub_id in _HUB_IDS if _letters(hub_id) == _letters(text)), None)


def require_hub_license(name: str) -> str:
    """Returns the license's id, or raises InputError with the nearest ones."""
    hub_id = hub_license(name)
    if hub_id:
        return hub_id
    close = difflib.get_close_matches(name.casefold().replace(" ", "-"), _HUB_IDS) or ["cc-by-4.0"]
    raise InputError(
        f"release.license cannot be {name!r}, since Hugging Face has no such license. Give one with its version, "
        f'such as {" or ".join(close)}, or "other" for terms of your own.'
    )


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text)
