"""Finds the license of a photograph on Wikimedia Commons, whose metadata gives only one license for each file.

That one is the freest. A photo of an old object often has two: public domain for the object, and the photographer's
own. The file's categories name both.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from visual_explica.core.reasons import Reason
from visual_explica.corpus.licenses import CONFLICT, family, parse_license
from visual_explica.pictures.records import Listing

# "CC-BY-SA-4.0", or the start of "CC-BY-SA-3.0,2.5,2.0,1.0"
_CC_CATEGORY = re.compile(r"cc[ -]by(?:[ -](?:sa|nc|nd))*(?:[ -]\d\.\d(?:-[a-z]{2,3}\b)?)?", re.IGNORECASE)
_OTHER_LICENSE_CATEGORY = re.compile(r"(?:GFDL|FAL|L?GPL|Attribution|CeCILL|ODbL|OGL)(?:$|[ -]?v?\d|-)")


def with_photographs_license(listing: Listing, fields: Mapping[str, str], categories: Sequence[str]) -> Listing:
    """Returns the listing with the photograph's own license, or with a conflict if that cannot be told.

    `fields` are the file's extended metadata.
    """
    if fields.get("DeletionReason") or _is_true(fields.get("NonFree", "")):
        note = "it is up for deletion" if fields.get("DeletionReason") else "it is marked as non-free"
        return replace(listing, license=CONFLICT, license_url=None, license_note=note, fault=Reason.NOT_FREE)

    is_public_domain = family(listing.license) == "public-domain"
    if not is_public_domain and listing.license != "by":
        return listing

    named = [parse_license(found[0]) for found in map(_CC_CATEGORY.match, categories) if found]
    by_code = {each.code: each for each in named}
    stricter = by_code.get("by-sa") or (by_code.get("by") if is_public_domain else None)
    if stricter:
        note = f"{listing.license} in its metadata, and {stricter.code} in its categories"
        return replace(listing, license=stricter.code, license_url=stricter.url, license_note=note)

    has_other_license = named or any(_OTHER_LICENSE_CATEGORY.match(category) for category in categories)
    if is_public_domain and (has_other_license or _is_true(fields.get("AttributionRequired", ""))):
        note = "it is called public domain, and also has a license that is not used here"
        return replace(listing, license=CONFLICT, license_url=None, license_note=note)
    return listing


def _is_true(value: str) -> bool:
    return value.strip().casefold() not in ("", "false", "0", "no")
