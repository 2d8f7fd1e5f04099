"""The pictures that the user has given up on. A build waits for any other picture that is out of reach."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import TypeAdapter

from visual_explica.core.files import read_record, write_if_changed

_IDS = TypeAdapter(list[str])


class GivenUpPictures:
    """The set of given-up image ids, which is kept in the file at `path`.

    In a run that is `giving_up`, every image id counts as one of them.
    """

    def __init__(self, path: Path, *, giving_up: bool = False) -> None:
        self._path = path
        self._giving_up = giving_up
        self._ids: set[str] = set()
        if path.exists():
            self._ids.update(read_record(path, _IDS, "Delete it, and use --give-up again."))

    def __contains__(self, image_id: object) -> bool:
        return self._giving_up or image_id in self._ids

    def record(self, out_of_reach: Iterable[str]) -> None:
        """Adds these image ids to the file if this run is giving up, and does nothing otherwise."""
        if self._giving_up:
            self._ids.update(out_of_reach)
            write_if_changed(self._path, _IDS.dump_json(sorted(self._ids), indent=1))
