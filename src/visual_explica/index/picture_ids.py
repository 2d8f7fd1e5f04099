"""Finds the picture that the lead names, and the releases that hold it."""

from collections.abc import Iterable
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.release.files import read_images
from visual_explica.release.listing import list_releases
from visual_explica.screening.inspector import Inspector

_MIN_ID_LENGTH = 8


def find_image(prefix: str, known: Iterable[str]) -> str:
    """Returns the known image id that starts with `prefix`, or raises `InputError` unless exactly one does."""
    prefix = prefix.strip().lower()
    if len(prefix) < _MIN_ID_LENGTH:
        raise InputError(f"Give at least {_MIN_ID_LENGTH} characters of the image id, which the report shows.")
    found = {image_id for image_id in known if image_id.startswith(prefix)}
    if len(found) != 1:
        how_many = len(found) if found else "No"
        raise InputError(f"{how_many} pictures in this workspace have an id that starts with {prefix}.")
    return found.pop()


class ReleasedPictures:
    """The pictures of every release in a folder. `ids` has the image ids of them all."""

    def __init__(self, releases: Path) -> None:
        self._by_release = {release: set(read_images(release)) for release in list_releases(releases)}
        self.ids = {image_id for image_ids in self._by_release.values() for image_id in image_ids}

    def first_released(self) -> dict[str, int]:
        """Returns the number of the first release that holds each picture, counting from 0."""
        first: dict[str, int] = {}
        for number, image_ids in enumerate(self._by_release.values()):
            for image_id in sorted(image_ids):
                first.setdefault(image_id, number)
        return first

    def releases_holding(self, image_id: str, inspector: Inspector, *, closely: bool = False) -> list[Path]:
        """Returns the releases that hold the picture or a near duplicate. See `Inspector.copies` for `closely`."""
        group_of = inspector.copies({image_id, *self.ids}, closely=closely)
        holding = []
        for release, released_ids in self._by_release.items():
            if any(group_of.get(released_id) == group_of[image_id] for released_id in released_ids):
                holding.append(release)
        return holding
