"""Tells a copy of a picture from a picture of a like thing, as of another bowl on the same backdrop.

A perceptual hash cannot: it takes half of a museum's objects for copies of one another.
"""

from collections.abc import Callable, Sequence

import numpy as np
import numpy.typing as npt
from PIL import Image

LIKENESS_VERSION = 1

# Resized, recompressed and cropped copies reach 0.98. Of different objects, only twins such as plain dishes reach this.
_MIN_LIKENESS = 0.9
# A copy is above this once it is roughly in place, so others are spared the finer fitting.
_MIN_ROUGH_LIKENESS = 0.6
_SIDE, _ROUGH_SIDE, _DETAIL_SIDE = 192, 32, 96
_MAX_TRIM = 0.15
# A change is a patch of this many pixels, of 96 by 96, that differ by this many of 255 levels.
_CHANGED_PIXELS = 8
_CHANGED_LEVELS = 30
_TONE_SIDE = 3 * _DETAIL_SIDE
# Two pictures that are less alike than this before they are aligned are of different scenes.
_MIN_UNALIGNED_LIKENESS = 0.1
# Each edge alone, then opposite edges together and against each other, which scale and shift.
_FORWARD = np.vstack([np.eye(4), [[1, 0, 1, 0], [0, 1, 0, 1], [1, 0, -1, 0], [0, 1, 0, -1]]])
_MOVES = np.vstack([_FORWARD, -_FORWARD])

_Array = npt.NDArray[np.float64]


def miniature(image: Image.Image) -> Image.Image:
    return image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.LANCZOS)


def is_same_picture(one: Image.Image, other: Image.Image) -> bool:
    """Whether two miniatures' fine detail agrees, once each edge of either is trimmed to fit the other."""
    from scipy.ndimage import gaussian_laplace

    small = one.reduce(3), other.reduce(3)

    def rough(trims: _Array) -> float:
        return _correlation(_trimmed(small[0], trims, _ROUGH_SIDE), _trimmed(small[1], -trims, _ROUGH_SIDE))

    def detail(trims: _Array) -> float:
        views = _trimmed(one, trims, _DETAIL_SIDE), _trimmed(other, -trims, _DETAIL_SIDE)
        return _correlation(*(gaussian_laplace(view, 1) for view in views))

    trims = _climb(rough, np.zeros(4), (0.04, 0.02, 0.01, 0.005))
    if not _MIN_ROUGH_LIKENESS <= (likeness := detail(trims)) < _MIN_LIKENESS:
        return likeness >= _MIN_LIKENESS
    return detail(_climb(detail, trims, (0.005,))) >= _MIN_LIKENESS


def _trimmed(image: Image.Image, trims: _Array, side: int) -> _Array:
    left, top, right, bottom = trims.clip(0, _MAX_TRIM) * (*image.size, *image.size)
    box = left, top, image.width - right, image.height - bottom
    return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR, box), float)


def _correlation(one: _Array, other: _Array) -> float:
    first, second = (one - one.mean()).ravel(), (other - other.mean()).ravel()
    return float(first @ second / (np.sqrt((first @ first) * (second @ second)) or 1))


def _climb(score: Callable[[_Array], float], trims: _Array, steps: Sequence[float]) -> _Array:
    best = score(trims)
    for step in steps:
        while (scores := np.array([score(trims + step * move) for move in _MOVES])).max() > best:
            best, trims = scores.max(), trims + step * _MOVES[scores.argmax()]
    return trims


def shows_change(one: Image.Image, other: Image.Image) -> bool:
    """Returns whether something differs between two pictures, beyond their size, crop, exposure and tint."""
    from skimage.exposure import match_histograms

    small = miniature(one), miniature(other)

    def likeness(trims: _Array) -> float:
        return _correlation(_trimmed(small[0], trims, _DETAIL_SIDE), _trimmed(small[1], -trims, _DETAIL_SIDE))

    if likeness(np.zeros(4)) < _MIN_UNALIGNED_LIKENESS:
        return True
    trims = _climb(likeness, np.zeros(4), (0.04, 0.02, 0.01, 0.005))
    if likeness(trims) < _MIN_ROUGH_LIKENESS:
        return True
    # The tones are matched before shrinking, which would blend burnt-out pixels with their neighbours.
    first, second = (
        _trimmed(image.convert("RGB"), own_trims, _TONE_SIDE) for image, own_trims in ((one, trims), (other, -trims))
    )
    # A picture that is burnt out has lost tones for good, so only the other can be made to match it.
    return all(
        _differ(_shrunk(match_histograms(picture, reference, channel_axis=2)), _shrunk(reference))
        for picture, reference in ((first, second), (second, first))
    )


def _shrunk(pixels: _Array) -> _Array:
    factor = _TONE_SIDE // _DETAIL_SIDE
    return np.asarray(pixels.reshape(_DETAIL_SIDE, factor, _DETAIL_SIDE, factor, 3).mean(axis=(1, 3)))


def _differ(first: _Array, second: _Array) -> bool:
    """Returns whether two aligned pictures have a patch in which they differ."""
    from scipy.ndimage import binary_erosion, maximum_filter, minimum_filter

    is_changed = np.zeros(first.shape[:2], bool)
    for picture, reference in ((first, second), (second, first)):
        # A pixel is compared with its neighbours too, since the two are never in exactly the same place.
        too_bright = picture - maximum_filter(reference, (3, 3, 1))
        too_dark = minimum_filter(reference, (3, 3, 1)) - picture
        is_changed |= np.maximum(too_bright, too_dark).max(axis=2) > _CHANGED_LEVELS
    return bool(binary_erosion(is_changed, np.ones((2, 2))).sum() >= _CHANGED_PIXELS)
