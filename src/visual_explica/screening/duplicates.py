"""Recognises resized, recompressed and slightly cropped copies of a picture."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
from PIL import Image

from visual_explica.core.progress import track
from visual_explica.pictures.records import Picture

_SIDE = 96
# A perceptual hash survives resizing but not cropping, so each picture is also hashed with its edges trimmed.
_TRIMS = (0, 5, 10)
# Copies cropped by up to a tenth on each side differ by no more, and about 3 in a million unrelated pairs do.
_MAX_DIFFERING_BITS = 8
# The hash is blind to color, and mean color tells most of those unrelated pairs apart.
_MAX_COLOR_DIFFERENCE = 24
# A copy that is twice as bright, and partly burnt out, differs by no more. So do 7 in 1,000 unrelated pairs.
_MAX_BITS_OF_ANOTHER_EXPOSURE = 16
# Among thousands of coins, a closer look at every two with like hashes would take days.
_MAX_SUSPECTS = 8
# Up to here, comparing every hash with every other is quicker than building the tables to look them up in.
_FEW_COMPARISONS = 100_000_000

_Hashes = npt.NDArray[np.uint64]
_Positions = npt.NDArray[np.intp]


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
        self._hashes = _hashes(fingerprints)
        self._colors = np.array([each.mean_color for each in fingerprints], np.int16).reshape(-1, 3)

    def copies_of(self, other: Fingerprint) -> list[int]:
        """Returns the positions of those that are alike to another picture in both shape and color."""
        return [position for position, has_its_color in self.alike_to(other).items() if has_its_color]

    def alike_to(self, other: Fingerprint) -> dict[int, bool]:
        """Returns the positions of those whose hashes are like another picture's, each with whether the color is."""
        alike = np.flatnonzero(self._differing_bits(other) <= _MAX_DIFFERING_BITS)
        same_color = np.abs(self._colors[alike] - other.mean_color).max(axis=1) <= _MAX_COLOR_DIFFERENCE
        return dict(zip(alike.tolist(), same_color.tolist(), strict=True))

    def may_be_other_exposures_of(self, other: Fingerprint) -> list[int]:
        """Returns the positions of those that are worth a closer look, since only their brightness might differ."""
        return [
            int(position) for position in np.flatnonzero(self._differing_bits(other) <= _MAX_BITS_OF_ANOTHER_EXPOSURE)
        ]

    def _differing_bits(self, other: Fingerprint) -> npt.NDArray[np.uint8]:
        """Compares each whole picture with the other's crops, and its crops with the whole other."""
        [theirs] = _hashes([other])
        ours = self._hashes
        bits = np.minimum(np.bitwise_count(ours ^ theirs[0]), np.bitwise_count(ours[:, :1] ^ theirs))
        return np.asarray(bits.min(axis=1))

    def alike_in_shape(self) -> tuple[_Positions, _Positions]:
        """The positions of each two whose hashes are alike, without comparing every one with every other."""
        count, crops = self._hashes.shape
        found = [np.empty(0, np.intp)]
        for whole, cropped in _near_hashes(self._hashes[:, 0], self._hashes.ravel()):
            other = cropped // crops
            found.append(np.unique((whole * count + other)[whole != other]))
        return np.divmod(np.unique(np.concatenate(found)), max(count, 1))

    def alike_in_color(self, ones: _Positions, others: _Positions) -> npt.NDArray[np.bool_]:
        """Says of each two whether their mean colors are alike."""
        return np.asarray(np.abs(self._colors[ones] - self._colors[others]).max(axis=1) <= _MAX_COLOR_DIFFERENCE)

    def closest(self, wholes: _Positions, others: _Positions) -> list[tuple[int, int]]:
        """Of those pairs, the few for each picture whose hashes differ least, each once."""
        bits = np.full(len(wholes), 64, np.uint8)
        for crop in self._hashes.T:
            bits = np.minimum(bits, np.bitwise_count(self._hashes[wholes, 0] ^ crop[others]))
        order = np.lexsort((bits, wholes))
        few = order[np.arange(len(order)) - np.searchsorted(wholes[order], wholes[order]) < _MAX_SUSPECTS]
        return sorted({(min(pair), max(pair)) for pair in zip(wholes[few].tolist(), others[few].tolist(), strict=True)})


def group_copies(
    fingerprints: Mapping[str, Fingerprint], confirm: Callable[[str, str], bool] | None = None
) -> dict[str, str]:
    """Maps each image id to the lowest id among its copies, and their copies.

    `confirm` takes a closer look at two ids whose hashes and colors are alike.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if not fingerprints:
        return {}
    owners = {fingerprints[image_id]: image_id for image_id in sorted(fingerprints, reverse=True)}
    numbers = {fingerprint: number for number, fingerprint in enumerate(owners)}
    ids = list(owners.values())
    distinct = Fingerprints(list(owners))
    ones, others = distinct.alike_in_shape()
    same_color = distinct.alike_in_color(ones, others)
    edges = np.column_stack((ones, others))[same_color]
    if confirm:
        suspects = track(distinct.closest(*edges.T), "Comparing look-alikes")
        edges = _as_edges((one, other) for one, other in suspects if confirm(*sorted((ids[one], ids[other]))))
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), (len(numbers),) * 2)
    groups = connected_components(graph, directed=False)[1]
    lowest: dict[int, str] = {}
    return {each: lowest.setdefault(groups[numbers[fingerprints[each]]], each) for each in sorted(fingerprints)}


def _as_edges(pairs: Iterable[tuple[int, int]]) -> _Positions:
    return np.array(list(pairs), np.intp).reshape(-1, 2)


def with_copies(image_ids: Collection[str], groups: Mapping[str, str], pictures: Mapping[str, Picture]) -> set[str]:
    """Returns those pictures, and their copies. `groups` is as `group_copies` gives it."""
    groups = {each: group for each, group in groups.items() if not (each in pictures and pictures[each].is_no_copy)}
    wanted = {groups[each] for each in image_ids if each in groups}
    return {*image_ids, *(each for each, group in groups.items() if group in wanted)}


def _near_hashes(wanted: _Hashes, stored: _Hashes) -> Iterator[tuple[_Positions, _Positions]]:
    """The positions of all that differ in few enough bits, some more than once.

    Two such hashes differ by at most two bits in one of their thirds, so each third is looked up so changed.
    """
    if len(wanted) * len(stored) <= _FEW_COMPARISONS:
        for place, each in enumerate(wanted):
            others = np.flatnonzero(np.bitwise_count(each ^ stored) <= _MAX_DIFFERING_BITS)
            yield np.full(len(others), place), others
        return
    for first in range(3):
        # Neighbouring bits go together in photos, so a third takes every third bit.
        bits = range(first, 64, 3)
        keys, wanted_keys = (
            sum(((h >> bit) & 1).astype(np.int32) << n for n, bit in enumerate(bits)) for h in (stored, wanted)
        )
        order, counts = np.argsort(keys), np.bincount(keys, minlength=1 << len(bits))
        ends, by_key = np.cumsum(counts), stored[order]
        flips = (itertools.combinations(range(len(bits)), count) for count in range(_MAX_DIFFERING_BITS // 3 + 1))
        for flipped in itertools.chain(*flips):
            looked_up = wanted_keys ^ sum(1 << bit for bit in flipped)
            found = counts[looked_up]
            askers = np.repeat(np.arange(len(wanted)), found)
            places = np.arange(len(askers)) + np.repeat(ends[looked_up] - np.cumsum(found), found)
            near = np.bitwise_count(wanted[askers] ^ by_key[places]) <= _MAX_DIFFERING_BITS
            yield askers[near], order[places[near]]


def _hashes(fingerprints: Sequence[Fingerprint]) -> _Hashes:
    """Returns a row of hashes for each picture."""
    data = bytes.fromhex("".join(fingerprint.hashes for fingerprint in fingerprints))
    return np.frombuffer(data, np.uint64).reshape(-1, len(_TRIMS) ** 4)
