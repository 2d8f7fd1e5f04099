"""The workspace's own copy of every candidate, so that a decision outlives the corpus that it was made on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import TypeAdapter

from visual_explica.core.errors import InputError
from visual_explica.core.files import sha256, write_atomically
from visual_explica.pictures.decoder import decode, encode_jpeg, shrink
from visual_explica.pictures.records import Picture
from visual_explica.workspace.store import Store

_PREVIEW_SIDE = 768
_PREVIEW_QUALITY = 85
_PICTURE = TypeAdapter(Picture)


class ImageFiles:
    """Holds, for each image id, the source bytes and a JPEG preview that any browser shows."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.previews = root / "previews"

    def __contains__(self, image_id: str) -> bool:
        return self._source(image_id).exists()

    def ids_of_files(self) -> set[str]:
        """Returns the ids of all pictures whose bytes are there. That is far quicker than asking about each."""
        folder = self.root / "sources"
        return {entry.name for entry in os.scandir(folder)} if folder.exists() else set()

    def read(self, image_id: str) -> bytes:
        path = self._source(image_id)
        if not path.exists():
            raise self.missing(image_id)
        data = path.read_bytes()
        found = sha256(data)
        if found != image_id and not self._stand_in_mark(image_id, found).exists():
            raise InputError(f"{path} is damaged. Delete it and build again, which copies it from the corpus.")
        return data

    def make_preview(self, image_id: str) -> Path:
        """Returns the path of a picture's preview, which is written unless it is there."""
        path = self._preview(image_id)
        if not path.exists():
            write_atomically(path, self.shrunk(image_id))
        return path

    def shrunk(self, image_id: str) -> bytes:
        """Returns what a picture's preview holds."""
        return encode_jpeg(shrink(decode(self.read(image_id)), _PREVIEW_SIDE), _PREVIEW_QUALITY)

    def hide(self, image_id: str) -> None:
        """Stops a picture from showing in the report and in a local Label Studio."""
        self._preview(image_id).unlink(missing_ok=True)

    def missing(self, image_id: str) -> InputError:
        source = self._source(image_id)
        lacking = f"The record of {source}" if source.exists() else source
        return InputError(
            f"{lacking} is missing, and no corpus holds that picture. Restore it from a backup, "
            f"or have another picked: visual-explica ban WORKSPACE {image_id}"
        )

    def _source(self, image_id: str) -> Path:
        return self.root / "sources" / image_id

    def _stand_in_mark(self, image_id: str, file_hash: str) -> Path:
        """Returns the empty file which says that the bytes with this hash stand in for a picture's source."""
        return self.root / "stand-ins" / f"{image_id}-{file_hash}"

    def _preview(self, image_id: str) -> Path:
        return self.previews / f"{image_id}.jpg"


class ImageStore(ImageFiles):
    """Holds the pictures' files, with the `records` of where they come from. It has a picture if it has both."""

    def __init__(self, root: Path, store: Store) -> None:
        super().__init__(root)
        self.records = store.table("pictures", _PICTURE)
        self._present: set[str] = set()  # A build asks about each picture many times.

    def __contains__(self, image_id: str) -> bool:
        if image_id not in self._present and super().__contains__(image_id) and image_id in self.records:
            self._present.add(image_id)
        return image_id in self._present

    def add(self, picture: Picture, data: bytes) -> None:
        write_atomically(self._source(picture.image_id), data)
        self.describe(picture)

    def add_stand_in(self, picture: Picture, data: bytes) -> None:
        """Stores a release's file under the id of its source, which a release does not have."""
        write_atomically(self._stand_in_mark(picture.image_id, sha256(data)), b"")
        self.add(picture, data)

    def describe(self, *pictures: Picture) -> None:
        """Records where the pictures come from, or corrections to that."""
        self.records.put_many({picture.image_id: picture for picture in pictures})

    def ids(self) -> list[str]:
        return self.records.keys()

    def picture(self, image_id: str) -> Picture:
        picture = self.records.get(image_id)
        if picture is None:
            raise self.missing(image_id)
        return picture

    @contextmanager
    def room_for(self, size: int) -> Iterator[None]:
        """Holds this many bytes of the disk meanwhile, or raises OSError. What is bought then can be stored."""
        placeholder = self._source(".room")
        write_atomically(placeholder, os.urandom(size))  # A disk may compress zeros away.
        try:
            yield
        finally:
            placeholder.unlink()
