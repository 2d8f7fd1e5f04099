"""The workspace's own copy of every candidate, so that a decision outlives the corpus that it was made on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import TypeAdapter

from visual_explica.core.errors import InputError
from visual_explica.core.files import read_record, sha256, write_atomically, write_if_changed
from visual_explica.pictures.decoder import decode, encode_jpeg, shrink
from visual_explica.pictures.records import Picture

_PREVIEW_SIDE = 768
_PREVIEW_QUALITY = 85
_PICTURE = TypeAdapter(Picture)
_FIX = "Delete it and build again, which copies it from the corpus."


class ImageStore:
    """Holds, for each image id, the source bytes, the provenance, and a JPEG preview that any browser shows."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.previews = root / "previews"
        self._present: set[str] = set()  # A build asks about each picture many times.

    def __contains__(self, image_id: str) -> bool:
        if image_id not in self._present and self._source(image_id).exists() and self._record(image_id).exists():
            self._present.add(image_id)
        return image_id in self._present

    def add(self, picture: Picture, data: bytes) -> None:
        write_atomically(self._source(picture.image_id), data)
        self.describe(picture)

    def describe(self, picture: Picture) -> None:
        """Records the provenance, or a correction to it."""
        write_if_changed(self._record(picture.image_id), picture.model_dump_json(exclude_none=True).encode())

    def ids(self) -> list[str]:
        return sorted(path.stem for path in (self.root / "records").glob("[!.]*.json"))

    def generated(self) -> list[Picture]:
        """Returns the records of the generated pictures."""
        ids = [image_id for image_id in self.ids() if b'"origin":"generated"' in self._record(image_id).read_bytes()]
        return [self.picture(image_id) for image_id in ids]

    def forget(self, image_id: str) -> None:
        """Takes out bytes that should never have been stored."""
        self._record(image_id).unlink()
        self._source(image_id).unlink()
        self._present.discard(image_id)

    @contextmanager
    def room_for(self, size: int) -> Iterator[None]:
        """Holds this many bytes of the disk meanwhile, or raises OSError. What is bought then can be stored."""
        placeholder = self._source(".room")
        write_atomically(placeholder, os.urandom(size))  # A disk may compress zeros away.
        try:
            yield
        finally:
            placeholder.unlink()

    def picture(self, image_id: str) -> Picture:
        if not (path := self._record(image_id)).exists():
            raise self.missing(image_id)
        return read_record(path, _PICTURE, _FIX)

    def read(self, image_id: str) -> bytes:
        if not (path := self._source(image_id)).exists():
            raise self.missing(image_id)
        if sha256(data := path.read_bytes()) != image_id:
            raise InputError(f"{path} is damaged. {_FIX}")
        return data

    def make_preview(self, image_id: str) -> Path:
        """Unless it is there. Returns its path."""
        path = self._preview(image_id)
        if not path.exists():
            write_atomically(path, self.shrunk(image_id))
        return path

    def shrunk(self, image_id: str) -> bytes:
        """What its preview holds."""
        return encode_jpeg(shrink(decode(self.read(image_id)), _PREVIEW_SIDE), _PREVIEW_QUALITY)

    def hide(self, image_id: str) -> None:
        """Stops a picture from showing in the report and in a local Label Studio."""
        self._preview(image_id).unlink(missing_ok=True)

    def missing(self, image_id: str) -> InputError:
        path = self._record(image_id) if self._source(image_id).exists() else self._source(image_id)
        return InputError(
            f"{path} is missing, and no corpus holds that picture. Restore it from a backup, "
            f"or have another picked: visual-explica ban WORKSPACE {image_id}"
        )

    def _source(self, image_id: str) -> Path:
        return self.root / "sources" / image_id

    def _record(self, image_id: str) -> Path:
        return self.root / "records" / f"{image_id}.json"

    def _preview(self, image_id: str) -> Path:
        return self.previews / f"{image_id}.jpg"
