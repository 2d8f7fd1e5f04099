"""Opens a video, and gives its frames as a player would show them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from visual_explica.core.errors import InputError
from visual_explica.video.colors import to_srgb

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ogv", ".mpg", ".mpeg", ".mts", ".3gp")

_MAX_HOURS = 12
_MAX_PIXELS = 4096 * 4096
# That is more than a release shows by default. OCR on larger frames would take a build over 2 GB.
_FRAME_SIDE = 1024
# Up to this far ahead, decoding on is quicker than starting again from a keyframe.
_SEEK_SECONDS = 4
# A playlist under a video's name could have FFmpeg read other files, or the network.
_ONLY_THIS_FILE = {"protocol_whitelist": "file", "format_whitelist": "mov,matroska,avi,ogg,mpeg,mpegts"}


class UnusableVideoError(Exception):
    """The message says why, as a clause."""


class Video:
    """Times are in seconds from the start of the file."""

    def __init__(self, container: "InputContainer") -> None:
        if not container.streams.video:
            raise UnusableVideoError("it has no pictures")
        self._container = container
        self._stream = container.streams.video[0]
        self._stream.thread_type = "AUTO"
        self._start = (container.start_time or 0) / 1e6
        self.duration = (container.duration or 0) / 1e6
        if self.duration > 3600 * _MAX_HOURS or self._stream.width * self._stream.height > _MAX_PIXELS:
            raise UnusableVideoError(f"it is longer than {_MAX_HOURS} hours, or larger than 4096 by 4096 pixels")

    def chapters(self) -> list[tuple[float, float, str]]:
        """Returns the start, the end and the title of each."""
        return [
            (float(each["start"] * unit), float(each["end"] * unit), each["metadata"].get("title", ""))
            for each in self._container.chapters()
            if (unit := each["time_base"])
        ]

    def frames_at(self, times: Iterable[float]) -> Iterator[tuple[float, Image.Image]]:
        """Yields the frame that is on the screen at each of the rising times, with its own time. None comes twice."""
        decoded: Iterator[VideoFrame] = iter(())
        shown = upcoming = yielded = None
        for time in times:
            if self.duration and time > self.duration:
                return
            if upcoming is None or time - self._time_of(upcoming) > _SEEK_SECONDS:
                decoded = self._decode_from(time)
                shown = None
                upcoming = next(decoded, None)
            while upcoming is not None and (shown is None or self._time_of(upcoming) <= time + 1e-4):
                shown = upcoming
                upcoming = next(decoded, None)
            if shown is not None and self._time_of(shown) != yielded:
                yielded = self._time_of(shown)
                yield round(max(0, yielded), 3), self._as_played(shown)

    def _decode_from(self, time: float) -> Iterator["VideoFrame"]:
        """Starts at the keyframe before that time."""
        self._container.seek(int((self._start + time) * 1e6))
        return (frame for frame in self._container.decode(self._stream) if frame.time is not None)

    def _time_of(self, frame: "VideoFrame") -> float:
        return frame.time - self._start

    def _as_played(self, frame: "VideoFrame") -> Image.Image:
        """Returns the frame upright, with square pixels, and in ordinary colors."""
        width = frame.width * float(self._stream.sample_aspect_ratio or 1)
        scale = min(1, _FRAME_SIDE / max(width, frame.height))
        image = to_srgb(frame, round(width * scale), round(frame.height * scale))
        return image.rotate(frame.rotation, expand=True) if frame.rotation else image


def require_libraries() -> None:
    if not (find_spec("av") and find_spec("pysubs2")):
        raise InputError("Reading videos needs an extra: pip install 'visual-explica[video]'")


@contextmanager
def open_video(path: Path) -> Iterator[Video]:
    """Raises UnusableVideoError if the file turns out to be damaged, also while it is being read."""
    require_libraries()
    import av

    try:
        with av.open(f"file:{path}", container_options=_ONLY_THIS_FILE, metadata_errors="replace") as container:
            yield Video(container)
    except av.FFmpegError as error:
        raise UnusableVideoError(f"it is damaged, or no video ({error.strerror})") from error
