"""Reads a listing from what Wikimedia Commons says of a file.

Its metadata gives only one license, the freest. A photo of an old object often has two: public domain for the
object, and the photographer's own. The file's categories name both.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from visual_explica.core.reasons import Reason
from visual_explica.corpus.columns import first_filled, read_listing, without_markup
from visual_explica.corpus.licenses import CONFLICT, family, parse_license
from visual_explica.corpus.web.wikimedia import narrower_thumbnail
from visual_explica.pictures.records import Listing

_CREDITS = {"author": ("Artist", "Credit"), "copyright": ("Attribution",)}
_LICENSE_FIELDS = ("LicenseShortName", "License", "LicenseUrl")
# "CC-BY-SA-4.0", or the start of "CC-BY-SA-3.0,2.5,2.0,1.0"
_CC_CATEGORY = re.compile(r"cc[ -]by(?:[ -](?:sa|nc|nd))*(?:[ -]\d\.\d(?:-[a-z]{2,3}\b)?)?", re.IGNORECASE)
_OTHER_LICENSE_CATEGORY = re.compile(r"(?:GFDL|FAL|L?GPL|Attribution|CeCILL|ODbL|OGL)(?:$|[ -]?v?\d|-)")


def file_listing(page: Mapping[str, Any], topic: str = "", roles: Collection[str] = ()) -> Listing:
    """Returns a file's listing. `roles` are the details that a recipe wants, and `topic` becomes its category."""
    info: dict[str, Any] = next(iter(page.get("imageinfo") or ()), {})
    fields = info.get("extmetadata") or {}
    said = {name: str(field.get("value") or "") for name, field in fields.items()}
    cells = {
        "url": _address_to_fetch(info),
        "webpage_url": info.get("descriptionurl") or "",
        "title": without_markup(said.get("ObjectName") or page.get("title", "")),
        **first_filled(_CREDITS, lambda name: said.get(name, "")),
    }
    # Where the page gives no date, that field holds the file's own, which for an old picture is that of its scan.
    is_written = fields.get("DateTimeOriginal", {}).get("source") == "commons-desc-page"
    details = {"category": topic, "date": said["DateTimeOriginal"] if is_written else ""}
    details = {role: details[role] for role in roles if details.get(role)}
    listing = read_listing(cells, [said.get(name, "") for name in _LICENSE_FIELDS], None, details)
    # Films and documents have thumbnails too.
    if not info.get("mime", "image/").startswith("image/") or page.get("unscalable"):
        return replace(listing, fault=Reason.UNSUPPORTED_FORMAT)
    categories = [each["title"].partition(":")[2] for each in page.get("categories", ())]
    categories += said.get("Categories", "").split("|")
    return _with_photographs_license(listing, said, categories)


def _address_to_fetch(info: Mapping[str, Any]) -> str:
    """Returns a thumbnail's address. For a file narrower than was asked for, the API gives the original's."""
    original: str = info.get("url") or ""
    thumbnail: str = info.get("thumburl") or original
    if thumbnail.partition("?")[0] != original.partition("?")[0]:
        return thumbnail
    return narrower_thumbnail(original, info.get("width"))


def _with_photographs_license(listing: Listing, fields: Mapping[str, str], categories: Sequence[str]) -> Listing:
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
