"""The pictures that the user has given up on. Any other that cannot be had is waited for."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import TypeAdapter

from visual_explica.core.files import read_record, write_if_changed

_IDS = TypeAdapter(list[str])


class GivenUpPictures:
    """While `giving_up`, that is all of them."""

    def __init__(self, path: Path, *, giving_up: bool = False) -> None:
        self._path = path
        self._giving_up = giving_up
        self._ids = set(read_record(path, _IDS, "Delete it, and use --give-up again.") if path.exists() else ())

    def __contains__(self, image_id: object) -> bool:
        return self._giving_up or image_id in self._ids

    def record(self, out_of_reach: Iterable[str]) -> None:
        if self._giving_up:
            self._ids.update(out_of_reach)
            write_if_changed(self._path, _IDS.dump_json(sorted(self._ids), indent=1))
