"""The fastest way to embed pictures on this machine that still agrees with the model in float32."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from visual_explica.pictures.decoder import decode
from visual_explica.pictures.records import Vectors
from visual_explica.pictures.sample_photos import SAMPLE_PHOTOS
from visual_explica.search.preprocessing import Pixels

if TYPE_CHECKING:
    from visual_explica.search.encoders import Encoder

log = logging.getLogger(__name__)

# SigLIP in int8 has a mean cosine of 0.99 to itself in float32, and loses under a point of recall.
MIN_AGREEMENT = 0.985
# Twice the usual encoder's input, so that decoding a JPEG at a fraction of its size loses nothing.
DECODED_SIDE = 448
# A library's centre crop first scales the shorter side up, which for a 10,000 x 1 spacer would take gigabytes.
_MAX_ASPECT_RATIO = 10


@dataclass(frozen=True)
class Tower:
    """`prepare` may be called from several threads."""

    precision: str
    prepare: Callable[[Image.Image], Pixels]
    embed: Callable[[Sequence[Pixels]], Vectors]

    def embed_samples(self) -> Vectors:
        return self.embed([self.prepare(decode(photo.path.read_bytes())) for photo in SAMPLE_PHOTOS])

    def agreement(self, reference: Vectors) -> float:
        """Its mean cosine to `reference`, which is the samples in float32. Not-a-number counts as none."""
        return float(np.nan_to_num((self.embed_samples() * reference).sum(axis=1).mean()))


def float32_tower(encoder: "Encoder") -> Tower:
    def prepare(image: Image.Image) -> Pixels:
        limit = _MAX_ASPECT_RATIO * min(image.size)
        return encoder.library_pixels(image.resize((min(image.width, limit), min(image.height, limit))))

    return Tower("float32", prepare, encoder.embed_pixels)


def float16_tower(encoder: "Encoder") -> Tower | None:
    tower = Tower("float16", encoder.preprocessing, partial(encoder.embed_pixels, half=True))
    if (agreement := tower.agreement(float32_tower(encoder).embed_samples())) >= MIN_AGREEMENT:
        return tower
    log.warning("In float16 the encoder's cosine to itself is only %.3f. Using float32.", agreement)
    return None
