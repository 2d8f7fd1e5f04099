"""Turns a video's frame into an ordinary picture. Phones record HDR, which looks washed out until tone-mapped."""

from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

if TYPE_CHECKING:
    from av import VideoFrame

# These are the numbers by which ITU-T H.273 names the two HDR transfer functions.
_PQ, _HLG = 16, 18
# ITU-R BT.2408 puts the white of paper here, in candelas per square metre.
_WHITE = 203
# Light up to this share of white is left as it is, and brighter light is squeezed in above it.
_KNEE = 0.6
_BT2020_TO_SRGB = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
_BT2020_LUMINANCE = np.array([0.2627, 0.678, 0.0593])


def to_srgb(frame: "VideoFrame", width: int, height: int) -> Image.Image:
    if frame.color_trc not in (_PQ, _HLG):
        return Image.fromarray(frame.to_ndarray(width=width, height=height, format="rgb24", interpolation="BICUBIC"))
    signal = frame.to_ndarray(width=width, height=height, format="rgb48le").astype(np.float32) / 65535
    light = _pq_light(signal) if frame.color_trc == _PQ else _hlg_light(signal)
    linear = (light / _WHITE @ _BT2020_TO_SRGB.T).clip(0)
    brightest = np.maximum(linear.max(axis=2, keepdims=True), _KNEE)
    linear *= (_KNEE + (1 - _KNEE) * np.tanh((brightest - _KNEE) / (1 - _KNEE))) / brightest
    return Image.fromarray((255 * linear ** (1 / 2.2)).round().astype(np.uint8))


def _pq_light(signal: np.ndarray) -> np.ndarray:
    """Is the electro-optical transfer function of ITU-R BT.2100's PQ."""
    root = signal ** (1 / 78.84375)
    return np.asarray(10_000 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125))


def _hlg_light(signal: np.ndarray) -> np.ndarray:
    """Is that of its HLG, on a display of 1,000 candelas per square metre."""
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return np.asarray(1000 * (scene @ _BT2020_LUMINANCE)[..., None] ** 0.2 * scene)
