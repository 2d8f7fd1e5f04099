"""Finds the picture that the lead names, and the releases that hold it."""

from collections.abc import Iterable
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.release.files import read_images
from visual_explica.release.listing import list_releases
from visual_explica.screening.inspector import Inspector

_MIN_ID_LENGTH = 8


def find_image(prefix: str, known: Iterable[str]) -> str:
    prefix = prefix.strip().lower()
    if len(prefix) < _MIN_ID_LENGTH:
        raise InputError(f"Give at least {_MIN_ID_LENGTH} characters of the image id, which the report shows.")
    if len(found := {image_id for image_id in known if image_id.startswith(prefix)}) != 1:
        raise InputError(f"{len(found) or 'No'} pictures in this workspace have an id that starts with {prefix}.")
    return found.pop()


class ReleasedPictures:
    def __init__(self, releases: Path) -> None:
        self._by_release = {release: set(read_images(release)) for release in list_releases(releases)}
        self.ids = {image_id for image_ids in self._by_release.values() for image_id in image_ids}

    def releases_holding(self, image_id: str, inspector: Inspector, *, closely: bool = False) -> list[Path]:
        """It, or a near duplicate of it."""
        copies = inspector.copies({image_id, *self.ids}, closely=closely)
        return [path for path, held in self._by_release.items() if copies[image_id] in map(copies.get, held)]
