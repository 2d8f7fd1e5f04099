"""Tells gray, toned and selectively colored pictures from color ones."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
from PIL import Image

_SIDE = 96
# JPEG noise and scanning leave a gray picture this far from true gray.
_GRAY_STRENGTH = 4.5
# Toning is never as vivid as a sunset or a reef, which have one hue too.
_MAX_TONED_STRENGTH = 70
# Sepia filters applied to real photos stay under this line, and nearly all color photos lie above it.
_TONED_VARIETY, _TONED_SLOPE, _MAX_TONED_VARIETY = 3.0, 0.25, 12.0
# Sky and snow are bluish far more often than a print is. Cyanotypes made from real photos stay under this line.
_BLUISH_SLOPE = 0.15
# Where color was taken out, pixels lie this close to gray. Snow, fog and concrete in a color photo stray further.
_DRAINED_STRENGTH = 1.5
# An editor may give that gray a cast up to this strength. It is then more even still.
_MAX_CAST, _DRAINED_TO_CAST = 6.0, 1.0
# Of the pixels without color, few color photos have as large a share drained. With more in color, it is a color photo.
_MIN_DRAINED, _MAX_COLORED = 0.8, 0.35
# Black and white are gray in any photo, so only the brightnesses between these tell.
_MIDTONES = (30, 225)


@dataclass(frozen=True)
class Color:
    """Distances in 8-bit YCbCr, which all but the most colorful 2% of the pixels stay within.

    `strength` is measured from gray. `variety` is measured from the tone that brightness alone predicts.
    `colored` is the share of pixels that have color, and `drained` the share of the other midtones that are true gray.
    """

    strength: float
    variety: float
    is_bluish: bool
    colored: float
    drained: float

    @property
    def is_monochrome(self) -> bool:
        slope = _BLUISH_SLOPE if self.is_bluish else _TONED_SLOPE
        toned = self.variety <= min(_TONED_VARIETY + slope * self.strength, _MAX_TONED_VARIETY)
        selective = self.drained >= _MIN_DRAINED and self.colored <= _MAX_COLORED
        return self.strength <= _GRAY_STRENGTH or (toned and self.strength <= _MAX_TONED_STRENGTH) or selective


def measure_color(image: Image.Image) -> Color:
    pixels = np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BOX).convert("YCbCr"), float).reshape(-1, 3)
    tones = np.vander(pixels[:, 0] / 255, 6)
    chroma = pixels[:, 1:] - 128
    off_tone = chroma - tones @ np.linalg.lstsq(tones, chroma, rcond=None)[0]
    strength, variety = (round(float(np.percentile(np.hypot(*each.T), 98)), 2) for each in (chroma, off_tone))
    is_midtone = (pixels[:, 0] > _MIDTONES[0]) & (pixels[:, 0] < _MIDTONES[1])
    grayish = chroma[is_midtone & (np.hypot(*chroma.T) <= _MAX_CAST)]
    cast = np.median(grayish, axis=0) if len(grayish) else 0
    drained, colored = max(
        _shares(chroma, is_midtone, _DRAINED_STRENGTH), _shares(chroma - cast, is_midtone, _DRAINED_TO_CAST)
    )
    return Color(strength, variety, bool(chroma[:, 0].mean() > _GRAY_STRENGTH), colored, drained)


def _shares(chroma: npt.NDArray[np.float64], is_midtone: npt.NDArray[np.bool_], within: float) -> tuple[float, float]:
    """Drained, and colored."""
    distance = np.hypot(*chroma.T)
    uncolored = distance[is_midtone & (distance <= _GRAY_STRENGTH)]
    # A few pixels say nothing, as at the rim of an object on a white page.
    drained = (uncolored <= within).sum() / max(len(uncolored), len(chroma) / 10)
    return round(float(drained), 3), round(float((distance > _GRAY_STRENGTH).mean()), 3)
