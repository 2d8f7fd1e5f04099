"""Tells gray and toned pictures from color ones."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

_SIDE = 96
# JPEG noise and scanning leave a gray picture this far from true gray.
_GRAY_STRENGTH = 4.5
# Toning is never as vivid as a sunset or a reef, which have one hue too.
_MAX_TONED_STRENGTH = 70
# Sepia filters applied to real photos stay under this line, and nearly all color photos lie above it.
_TONED_VARIETY, _TONED_SLOPE, _MAX_TONED_VARIETY = 3.0, 0.25, 12.0


@dataclass(frozen=True)
class Color:
    """Distances in 8-bit YCbCr, which all but the most colorful 2% of the pixels stay within.

    `strength` is measured from gray. `variety` is measured from the tone that brightness alone predicts.
    """

    strength: float
    variety: float

    @property
    def is_monochrome(self) -> bool:
        toned = self.variety <= min(_TONED_VARIETY + _TONED_SLOPE * self.strength, _MAX_TONED_VARIETY)
        return self.strength <= _GRAY_STRENGTH or (toned and self.strength <= _MAX_TONED_STRENGTH)


def measure_color(image: Image.Image) -> Color:
    pixels = np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BOX).convert("YCbCr"), float).reshape(-1, 3)
    tones = np.vander(pixels[:, 0] / 255, 6)
    chroma = pixels[:, 1:] - 128
    off_tone = chroma - tones @ np.linalg.lstsq(tones, chroma, rcond=None)[0]
    strength, variety = (round(float(np.percentile(np.hypot(*each.T), 98)), 2) for each in (chroma, off_tone))
    return Color(strength, variety)
