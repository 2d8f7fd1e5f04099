"""Turns a picture into an image tower's input, without loading the library that the tower came from."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
from PIL import Image

Pixels = npt.NDArray[np.float32]


@dataclass(frozen=True)
class Preprocessing:
    """`kept` is the share of the shorter side that a centre crop keeps, or None to squash the whole picture."""

    width: int
    height: int
    kept: float | None
    resample: int
    mean: tuple[float, ...]
    std: tuple[float, ...]

    def __call__(self, image: Image.Image) -> Pixels:
        box = None
        if self.kept is not None:
            scale = self.kept * min(image.width / self.width, image.height / self.height)
            left, top = max(0, image.width - scale * self.width) / 2, max(0, image.height - scale * self.height) / 2
            box = (left, top, image.width - left, image.height - top)
        resized = image.resize((self.width, self.height), self.resample, box)
        # With the channels first, numpy works along whole rows, which is several times as fast.
        pixels = np.ascontiguousarray(np.asarray(resized).transpose(2, 0, 1), np.float32)
        pixels /= 255
        pixels -= np.array(self.mean, np.float32)[:, None, None]
        pixels /= np.array(self.std, np.float32)[:, None, None]
        return pixels
