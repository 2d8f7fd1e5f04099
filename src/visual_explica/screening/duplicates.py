"""Recognises resized, recompressed and slightly cropped copies of a picture."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
from PIL import Image

_SIDE = 96
# A perceptual hash survives resizing but not cropping, so each picture is also hashed with its edges trimmed.
_TRIMS = (0, 5, 10)
# Copies cropped by up to a tenth on each side differ by no more, and about 3 in a million unrelated pairs do.
_MAX_DIFFERING_BITS = 8
# The hash is blind to color, and mean color tells most of those unrelated pairs apart.
_MAX_COLOR_DIFFERENCE = 24


@dataclass(frozen=True)
class Fingerprint:
    """`hashes` holds 64-bit hashes in hexadecimal: the whole picture's first, then its crops'."""

    hashes: str
    mean_color: tuple[int, ...]


def take_fingerprint(image: Image.Image) -> Fingerprint:
    import imagehash

    small = image.resize((_SIDE, _SIDE), Image.Resampling.LANCZOS)
    gray = small.convert("L")
    hashes = "".join(
        str(imagehash.phash(gray.crop((left, top, _SIDE - right, _SIDE - bottom))))
        for left, top, right, bottom in itertools.product(_TRIMS, repeat=4)
    )
    return Fingerprint(hashes, tuple(round(mean) for mean in np.mean(np.asarray(small), axis=(0, 1))))


class Fingerprints:
    """Pictures to compare others with."""

    def __init__(self, fingerprints: Sequence[Fingerprint]) -> None:
        self._hashes = np.array([_hashes(each) for each in fingerprints], np.uint64).reshape(-1, len(_TRIMS) ** 4)
        self._colors = np.array([each.mean_color for each in fingerprints], np.int16).reshape(-1, 3)

    def copies_of(self, other: Fingerprint) -> list[int]:
        """Their positions."""
        alike = np.flatnonzero(np.abs(self._colors - other.mean_color).max(axis=1) <= _MAX_COLOR_DIFFERENCE)
        ours, theirs = self._hashes[alike], _hashes(other)
        differing = np.minimum(np.bitwise_count(ours ^ theirs[0]), np.bitwise_count(ours[:, :1] ^ theirs))
        return [int(position) for position in alike[differing.min(axis=1) <= _MAX_DIFFERING_BITS]]


def group_copies(fingerprints: Mapping[str, Fingerprint]) -> dict[str, str]:
    """Maps each image id to the lowest id among its copies, and their copies."""
    from scipy.cluster.hierarchy import DisjointSet

    image_ids, everyone = list(fingerprints), Fingerprints(list(fingerprints.values()))
    groups = DisjointSet(image_ids)
    for image_id, fingerprint in fingerprints.items():
        for position in everyone.copies_of(fingerprint):
            groups.merge(image_id, image_ids[position])
    return {image_id: min(group) for group in groups.subsets() for image_id in group}


def _hashes(fingerprint: Fingerprint) -> npt.NDArray[np.uint64]:
    return np.frombuffer(bytes.fromhex(fingerprint.hashes), np.uint64)
