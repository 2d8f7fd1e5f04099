"""What a URL says of its picture before any request. docs/performance.md has what these rules keep and spare."""

import re
from urllib.parse import unquote

from visual_explica.corpus.web.wikimedia import Thumbnail

# Raise this when a rule changes, so that the rows that it put off are judged again.
RULES_VERSION = 1

_NO_PHOTO_FORMAT = re.compile(r"\.(svgz?|gif|ico)$")
# A site's own furniture. "logo" and "avatar" are left out: they would cost a tenth of what is usable.
_FURNITURE = re.compile(
    r"/(themes?|plugins?|skins?|icons?|ico|wp-includes|emojis?|smil(?:ies|eys)|footer|buttons?|badges?|licenses)/"
    r"|[/_]thumbs/|favicon"
)
_BOTH_SIDES = re.compile(r"(?<![0-9a-z])([0-9]{2,4})x([0-9]{2,4})(?![0-9a-z])")
_WIDTH_IN_PATH = re.compile(r"/([0-9]{1,4})px-[^/]*$")
_SIDES_IN_QUERY = re.compile(
    r"(?:^|[&;])(?:w|h|s|width|height|size|resize|fit)=(?:[a-z]+-)?([0-9]{1,4})(?:[,x]([0-9]{1,4}))?(?=$|[&;])"
)
# Wikipedia's articles show illustrations from this width on, and icons and flags under it.
_ILLUSTRATION_WIDTH = 120


def url_to_fetch(url: str, min_side: int) -> str:
    return thumbnail.allowed(min_side) if (thumbnail := Thumbnail.of(url)) else url


def is_unlikely(url: str, min_side: int) -> bool:
    """Whether it is probably no photo with sides of `min_side` or more, even as `url_to_fetch` has it."""
    if thumbnail := Thumbnail.of(url):
        name = thumbnail.file.lower()
        least = min_side if _NO_PHOTO_FORMAT.search(name) else _ILLUSTRATION_WIDTH
        return thumbnail.width < least and not name.endswith((".jpg", ".jpeg"))
    path, _, query = unquote(url.lower().partition("#")[0]).partition("?")
    if _NO_PHOTO_FORMAT.search(path) or _FURNITURE.search(path):
        return True
    # Each stage of a chain of resizers may name a size, and none enlarges.
    stated = [*_BOTH_SIDES.findall(path), *_SIDES_IN_QUERY.findall(query), _WIDTH_IN_PATH.findall(path)]
    return any(0 < int(side) < min_side for sides in stated for side in sides if side)
