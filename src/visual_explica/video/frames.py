"""Chooses the frames of a stretch that are worth offering, and crops what is not part of the scene."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from visual_explica.video.files import Video

Box = tuple[int, int, int, int]

# A stretch is cut into this many parts, and each gives its sharpest frame, out of a few.
_PARTS = 3
_SAMPLES_PER_PART = 3
_SAMPLES_FOR_CROP = 12
# These are levels of gray, out of 255.
_BLACK = 24
_SAME_FRAME = 2
# A frame is in a fade if it has less than this share of the contrast of another, with which it correlates this well.
_FADED = 0.8
_SAME_SCENE = 0.7
# A frame in which this share has one level of gray is blank, or a title card.
_FLAT = 0.8
_MEASURING_SIDE = 480
# A progress bar lies within this share of the height from the top or the bottom.
_EDGE = 0.15


@dataclass(frozen=True)
class Frame:
    seconds: float
    image: Image.Image


@dataclass(frozen=True)
class _Measured:
    frame: Frame
    thumbnail: np.ndarray
    sharpness: float
    contrast: float
    is_blank: bool


def scene_box(video: Video) -> Box | None:
    """Returns the part of the video's frames that has no black bar and no progress bar.

    All its frames get the same crop, since one that changed with time would tell their order.
    """
    times = (np.arange(_SAMPLES_FOR_CROP) + 0.5) * video.duration / _SAMPLES_FOR_CROP
    samples = [np.asarray(image.convert("L")) for _, image in video.frames_at(times)]
    samples = [each for each in samples if each.shape == samples[0].shape]
    if not samples:
        return None
    grays = np.stack(samples)
    top, bottom = _clear_of_progress_bars(grays)
    # The median overlooks subtitles in a bar, and a frame that is dark throughout.
    is_lit = np.median(grays[:, top:bottom], axis=0) > _BLACK
    rows = np.flatnonzero(is_lit.mean(axis=1) > 0.05) + top
    columns = np.flatnonzero(is_lit.mean(axis=0) > 0.05)
    if not len(rows) or not len(columns):
        return None
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def _clear_of_progress_bars(grays: np.ndarray) -> tuple[int, int]:
    """Returns the rows between any bars. In a bar's rows, the strongest edge moves steadily across the screen."""
    count, height, width = grays.shape
    if count < _SAMPLES_FOR_CROP // 2:
        return 0, height
    edges = np.abs(grays[:, :, 2:].astype(np.int16) - grays[:, :, :-2]).argmax(axis=2)
    moves = np.diff(edges, axis=0) / width * count
    is_steady = (moves > 0.3) & (np.abs(moves - np.median(moves, axis=0)) < 0.15)
    rows = np.flatnonzero(is_steady.mean(axis=0) > 0.7)
    margin = height // 100 + 2
    top = max((row + margin for row in rows if row < _EDGE * height), default=0)
    bottom = min((row - margin for row in rows if row > (1 - _EDGE) * height), default=height)
    return int(top), int(bottom)


def frame_at(video: Video, seconds: float, box: Box | None) -> list[Frame]:
    """Returns that one frame, or none if the video has ended by then."""
    return [Frame(time, image.crop(box)) for time, image in video.frames_at([seconds])]


def good_frames(video: Video, start: float, end: float, box: Box | None) -> list[Frame]:
    """Returns a few sharp frames from across the stretch, which differ, and are no fades or title cards."""
    end = min(end, video.duration or end)
    count = _PARTS * _SAMPLES_PER_PART
    times = start + (np.arange(count) + 0.5) * (end - start) / count if end > start else np.empty(0)
    frames = (Frame(time, image.crop(box)) for time, image in video.frames_at(times))
    measured = [each for each in map(_measure, frames) if not each.is_blank]
    measured = [each for each in measured if not any(_is_faded(each, other) for other in measured)]

    chosen: list[_Measured] = []
    for places in np.array_split(np.arange(len(measured)), _PARTS):
        part = [measured[place] for place in places]
        best = max(part, key=lambda each: each.sharpness, default=None)
        if best and _is_new(best, chosen):
            chosen.append(best)
    return [each.frame for each in chosen]


def _measure(frame: Frame) -> _Measured:
    from scipy.ndimage import laplace

    small = frame.image.convert("L")
    small.thumbnail((_MEASURING_SIDE, _MEASURING_SIDE))
    gray = np.asarray(small, np.float32)
    is_flat = (np.abs(gray - np.median(gray)) <= _SAME_FRAME).mean() >= _FLAT
    return _Measured(
        frame,
        thumbnail=np.asarray(small.resize((16, 16), Image.Resampling.BOX), np.float32),
        sharpness=float(laplace(gray).var()),
        contrast=float(gray.std()),
        is_blank=bool(is_flat or np.percentile(gray, 99) <= _BLACK),
    )


def _is_faded(frame: _Measured, other: _Measured) -> bool:
    if frame.contrast >= _FADED * other.contrast:
        return False
    return bool(np.corrcoef(frame.thumbnail.ravel(), other.thumbnail.ravel())[0, 1] > _SAME_SCENE)


def _is_new(frame: _Measured, chosen: Sequence[_Measured]) -> bool:
    return all(np.abs(frame.thumbnail - other.thumbnail).max() > 4 * _SAME_FRAME for other in chosen)
