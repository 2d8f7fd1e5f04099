"""What a table's cell for a picture names: a file, or a frame or a stretch of a video."""

import filecmp
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from visual_explica.core.errors import InputError
from visual_explica.core.printable import clipped
from visual_explica.video.times import seconds_in

# This is the W3C's notation for a media fragment.
_FRAGMENT = re.compile(r"(?P<file>.+)#t=(?:npt:)?(?P<start>[^,#]*)(?:,(?P<end>[^#]*))?", re.DOTALL)


@dataclass(frozen=True)
class PictureCell:
    """Names the file at `path`. In a video, it names the frame at `start`, or the stretch from there to `end`."""

    path: Path
    start: float | None = None
    end: float | None = None

    @classmethod
    def parse(cls, cell: str, folder: Path) -> Self:
        fragment = _FRAGMENT.fullmatch(cell)
        name = fragment["file"] if fragment else cell
        path = Path(os.path.normpath(folder / os.path.expanduser(name.replace("\\", "/"))))  # noqa: PTH111
        if not fragment:
            return cls(path)
        start = seconds_in(fragment["start"] or ("0" if fragment["end"] else ""))
        end = None if fragment["end"] is None else seconds_in(fragment["end"])
        if start is None or (fragment["end"] is not None and (end is None or end <= start)):
            raise InputError(
                f"{clipped(cell, 200)!r} names no time in a video. Write a frame as clip.mp4#t=12.5, "
                "and a stretch, which must end after it starts, as clip.mp4#t=10,14 or clip.mp4#t=1:10,1:14."
            )
        return cls(path, start, end)

    @property
    def exists(self) -> bool:
        """A cell of prose may be too long to be a path at all, which `Path.is_file` takes for an error."""
        return os.path.isfile(self.path)  # noqa: PTH113

    def is_same(self, other: "PictureCell") -> bool:
        if (self.start, self.end) != (other.start, other.end):
            return False
        return self.path == other.path or (self.exists and other.exists and filecmp.cmp(self.path, other.path, False))

    def overlaps(self, other: "PictureCell") -> bool:
        """Says whether the two have a moment of one video in common."""
        if self.start is None or other.start is None or self.path != other.path:
            return False
        return self.start <= (other.end or other.start) and other.start <= (self.end or self.start)
