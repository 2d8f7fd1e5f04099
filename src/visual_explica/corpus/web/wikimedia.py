"""Wikimedia's rules for programs that fetch its pictures."""

import re
from dataclasses import dataclass
from typing import Self

# What its robot policy allows for media files, on all its hosts together.
CONNECTIONS = 2
# It also allows 25 megabits a second in all.
BYTES_A_SECOND = 25_000_000 / 8
# The time that each thumbnail takes under its throttle, by one user's report of 40,000 in about 9 hours.
THUMBNAIL_SECONDS = 0.8
# It refuses thumbnails of any other width.
WIDTHS = (20, 40, 60, 120, 250, 330, 500, 960, 1280, 1920, 3840)
# The least of those above the width of a released picture.
NEEDED_WIDTH = 960
# A thumbnail is asked for by its width, and its height should reach the least side even at this shape.
_WIDEST = 16 / 9

_HOST = re.compile(r"https?://([\w-]+\.)*wikimedia\.org\.?(:\d+)?(/|$)", re.IGNORECASE)
_THUMBNAIL = re.compile(r"([^?]+/wik[a-z]+/[\w-]+/thumb/\w/\w\w/([^/]+)/(?:[\w-]+-)?)([0-9]{1,5})(px-[^/]+)")
# The original of a picture whose thumbnails keep its format and its name.
_ORIGINAL = re.compile(r"([^?]+/wik[a-z]+/[\w-]+)/(\w/\w\w)/([^/?]+\.(?:jpe?g|png|gif))(?:\?.*)?", re.IGNORECASE)


def narrower_thumbnail(original: str, file_width: int | None) -> str:
    """Returns a file's widest thumbnail up to `NEEDED_WIDTH`, or else its original, which Wikimedia throttles."""
    found = _ORIGINAL.fullmatch(original)
    width = max((width for width in WIDTHS if width <= NEEDED_WIDTH and width < (file_width or 0)), default=None)
    if not found or not width:
        return original
    wiki, hashed_folder, name = found.groups()
    return f"{wiki}/thumb/{hashed_folder}/{name}/{width}px-{name}"


def least_seconds(size: int) -> float:
    """Returns how long a download of so many bytes must hold its connection, to keep to the allowed rate."""
    return size * CONNECTIONS / BYTES_A_SECOND


def is_wikimedias(url: str) -> bool:
    return bool(_HOST.match(url))


@dataclass(frozen=True)
class Thumbnail:
    """Known by its path, which mirrors keep. `file` is the original's name."""

    before: str
    file: str
    width: int
    after: str

    @classmethod
    def of(cls, url: str) -> Self | None:
        found = "px-" in url and _THUMBNAIL.fullmatch(url)
        return cls(found[1], found[2], int(found[3]), found[4]) if found else None

    @property
    def original(self) -> str:
        return self.before.replace("/thumb/", "/", 1).rpartition("/")[0]

    def at(self, width: int) -> str:
        return f"{self.before}{width}{self.after}"

    def allowed(self, min_side: int) -> str:
        """The original is at least as wide as this thumbnail, so it is enlarged no further than it must be."""
        enough = next((each for each in WIDTHS if each >= min_side * _WIDEST), WIDTHS[-1])
        return self.at(max([enough, *(each for each in WIDTHS if each <= self.width)]))
