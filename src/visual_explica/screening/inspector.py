"""Measures each picture once. Rules are applied to the measurements afresh, so a changed setting costs nothing."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import version

from PIL import Image
from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Computation
from visual_explica.core.threads import in_parallel
from visual_explica.pictures.decoder import UnusableImageError, decode
from visual_explica.screening.color import Color, measure_color
from visual_explica.screening.duplicates import Fingerprint, Fingerprints, group_copies, take_fingerprint
from visual_explica.screening.likeness import LIKENESS_VERSION, is_same_picture, miniature, shows_change
from visual_explica.screening.look_alikes import LookAlikes
from visual_explica.screening.ocr import OcrText, TextReader

OCR_VERSION = version("rapidocr")
_APPEARANCES = Computation("appearance", version=3, settings=None)
_COMPARISONS = Computation("same picture", version=LIKENESS_VERSION, settings=None)
_CHANGES = Computation("shows change", version=2, settings=None)
_MINIATURES = 2000

SideBySide = tuple[tuple[str, ...], tuple[str, ...]]
"""The pictures that could stand on the left of an item, and those that could stand on its right."""


@dataclass(frozen=True)
class Appearance:
    width: int
    height: int
    color: Color
    fingerprint: Fingerprint

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height


_APPEARANCE, _OCR_TEXT, _VERDICT = TypeAdapter(Appearance), TypeAdapter(OcrText), TypeAdapter(bool)


class Inspector:
    """`read` gives an image id's bytes. Both measurements raise `UnusableImageError` for a bad file."""

    def __init__(self, read: Callable[[str], bytes], results: Cache) -> None:
        self._read = read
        self._results = results
        self._reader = TextReader()
        self.ocr_version = OCR_VERSION
        self._ocr = Computation("text", version=2, settings=None, model=self.ocr_version)
        self._met: set[str] = set()
        self.appearance = cache(self._appearance)
        self.ocr_text = cache(self._ocr_text)
        self.shows_change = cache(self._shows_change)
        self._other_exposures = cache(self._find_other_exposures)
        self.look_alikes = LookAlikes(self.fingerprints, results, _APPEARANCES.key("look-alikes"))

    def read_ahead(self, image_ids: Iterable[str]) -> None:
        """Runs OCR on several cores, for the pictures that need it."""

        def read(image_id: str) -> None:
            with suppress(UnusableImageError):
                self.ocr_text(image_id)

        new = [each for each in dict.fromkeys(image_ids) if each not in self._met]
        self._met.update(new)
        in_parallel(read, [each for each in new if self._results.get(self._ocr.key(each)) is None])

    def fingerprints(self, image_ids: Iterable[str]) -> dict[str, Fingerprint]:
        """Leaves out pictures that are gone, which can still be recognised by their ids."""
        found = {}
        for image_id in image_ids:
            with suppress(UnusableImageError):
                found[image_id] = self.appearance(image_id).fingerprint
        return found

    def copies(
        self, image_ids: Iterable[str], *, closely: bool = False, side_by_side: Iterable[SideBySide] = ()
    ) -> dict[str, str]:
        """Maps each image id to the lowest id among it and its near duplicates. Objects on a backdrop need `closely`.

        Otherwise a brighter or darker copy counts too, and pictures that would stand `side_by_side` get a closer look.
        """
        groups = {image_id: image_id for image_id in image_ids}
        if closely:
            return groups | self._close_copies(sorted(groups))

        self.look_alikes.compare(groups)
        links = [link for ones, others in side_by_side for link in self._other_exposures(ones, others)]
        for one in groups:
            for other, same_color in self.look_alikes.of(one).items():
                if one < other and other in groups and (same_color or not self.shows_change(one, other)):
                    links.append((one, other))
        return groups | _lowest_linked(link for link in links if link[0] in groups and link[1] in groups)

    def _close_copies(self, image_ids: Sequence[str]) -> dict[str, str]:
        small = lru_cache(_MINIATURES)(lambda image_id: miniature(self._decode(image_id)))

        def confirm(one: str, other: str) -> bool:
            key = _COMPARISONS.key(one, other)
            with suppress(UnusableImageError):
                return self._results.remember(key, _VERDICT, lambda: is_same_picture(small(one), small(other)))
            return True  # One is gone, so the hashes have the last word.

        return group_copies(self.fingerprints(image_ids), confirm)

    def _find_other_exposures(self, ones: tuple[str, ...], others: tuple[str, ...]) -> list[tuple[str, str]]:
        """Returns each two pictures, one of each side, that differ only in brightness."""
        theirs = self.fingerprints(others)
        ids = list(theirs)
        index = Fingerprints(list(theirs.values()))
        suspects = []
        for one, fingerprint in self.fingerprints(ones).items():
            suspects += [(one, ids[position]) for position in index.may_be_other_exposures_of(fingerprint)]
        return [(one, other) for one, other in suspects if not self.shows_change(one, other)]

    def _shows_change(self, one: str, other: str) -> bool:
        """Says whether two pictures of one scene show different moments. A picture that is gone shows no change."""
        if one == other:
            return False
        key = _CHANGES.key(*sorted((one, other)))
        with suppress(UnusableImageError):
            return self._results.remember(key, _VERDICT, lambda: shows_change(*map(self._decode, sorted((one, other)))))
        return False

    def told_apart(self, copies: Mapping[str, str], may_differ: Collection[str]) -> dict[str, str]:
        """Returns `copies`, with each of `may_differ` apart from the near duplicates that it shows a change to."""
        groups = dict(copies)
        # A group is named by its lowest id, so one with several pictures has one that is not its name.
        shared = {group for image_id, group in copies.items() if image_id != group}
        in_shared = [image_id for image_id, group in copies.items() if group in shared]
        moments: defaultdict[str, list[str]] = defaultdict(list)
        for image_id in sorted(in_shared, key=lambda each: (each in may_differ, each)):
            earlier = moments[copies[image_id]]
            same = (other for other in earlier if image_id not in may_differ or not self.shows_change(image_id, other))
            groups[image_id] = next(same, image_id)
            if groups[image_id] == image_id:
                earlier.append(image_id)
        return groups

    def _decode(self, image_id: str) -> Image.Image:
        return decode(self._read(image_id))

    def _appearance(self, image_id: str) -> Appearance:
        def measure() -> Appearance:
            image = self._decode(image_id)
            return Appearance(image.width, image.height, measure_color(image), take_fingerprint(image))

        return self._results.remember(_APPEARANCES.key(image_id), _APPEARANCE, measure)

    def _ocr_text(self, image_id: str) -> OcrText:
        key = self._ocr.key(image_id)
        return self._results.remember(key, _OCR_TEXT, lambda: self._reader.read(self._decode(image_id)))


def _lowest_linked(links: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Maps each linked id to the lowest id that it reaches through any number of links."""
    neighbours = defaultdict(list)
    for one, other in links:
        neighbours[one].append(other)
        neighbours[other].append(one)
    lowest: dict[str, str] = {}
    for start in sorted(neighbours):
        to_visit = [start]
        while to_visit:
            image_id = to_visit.pop()
            if image_id not in lowest:
                lowest[image_id] = start
                to_visit += neighbours[image_id]
    return lowest
