"""A corpus that is a folder of pictures with a table of their licenses."""

import os
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.progress import track
from visual_explica.core.reasons import Reason
from visual_explica.core.tables import Line, read_table
from visual_explica.corpus.corpus import LeftOut, ListedCorpus, NumberedRows, every_row
from visual_explica.corpus.licenses import UNKNOWN, License, parse_license
from visual_explica.pictures.decoder import MAX_BYTES
from visual_explica.pictures.records import Listing

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl")
_IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".avif", ".gif", ".bmp", ".tif", ".tiff"}
_CREDITS = {
    "source_url": ("url", "image_url"),
    "webpage_url": ("page_url",),
    "author": ("creator", "photographer"),
    "title": (),
}
_COLUMNS = {"file_name": ("file", "path"), "license": ("licence",), "license_url": ("licence_url",), **_CREDITS}


@dataclass(frozen=True)
class _ListedFile:
    """`place` says where it is listed, for messages."""

    path: Path
    place: str
    license: License
    credits: dict[str, str] = field(default_factory=dict)


class Folder(ListedCorpus):
    @staticmethod
    def recognises(address: str) -> bool:
        return Path(address).is_dir() and bool(_metadata_tables(Path(address)))

    def check(self) -> None:
        if not self._files():
            raise InputError(f"The corpus {self.address} holds no pictures.")

    def rows(self, wanted: Callable[[int], bool] = every_row) -> NumberedRows:
        left_out = LeftOut()
        for number, file in enumerate(track(self._files(), "Listing pictures")):
            if wanted(number):
                row = self._listing(file)
                yield number, left_out.warn(f"{file.place}: {file.path}", row) if isinstance(row, Reason) else row

    def _files(self) -> list[_ListedFile]:
        return list(_list_folder(Path(self.address), needs_table=not self._config.allow_unknown_licenses))

    def _listing(self, file: _ListedFile) -> Listing | Reason:
        try:
            if file.path.stat().st_size > MAX_BYTES:
                return Reason.TOO_LARGE
            image_id = self._cache.file_sha256(file.path)
        except OSError:
            return Reason.MISSING_FILE
        return Listing(file.license.code, file.license.url, str(file.path), image_id=image_id, **file.credits)


def _list_folder(folder: Path, *, needs_table: bool) -> Iterator[_ListedFile]:
    """Yields the table's rows, then the pictures that it omits, whose license is unknown."""
    files = {_comparable(path): path for path in _visible_files(folder)}
    listed: dict[str, tuple[int, str]] = {}
    for row in _read_metadata(folder, needs_table):
        path, licensed = _path(folder, row), _license(row)
        name = _comparable(path)
        first_row, first_code = listed.setdefault(name, (row.number, licensed.code))
        if first_code != licensed.code:
            raise row.error(f"row {first_row} gives {row['file_name']} another license. Keep one.")
        credits = {column: " ".join(row[column].split()) for column in _CREDITS if row[column]}
        yield _ListedFile(path if path.exists() else files.get(name, path), row.place, licensed, credits)
    for name, path in files.items():
        if name not in listed and path.suffix.lower() in _IMAGE_SUFFIXES:
            yield _ListedFile(path, str(folder), License(UNKNOWN))


def holds_pictures(folder: Path) -> bool:
    return any(path.suffix.lower() in _IMAGE_SUFFIXES for path in folder.rglob("*"))


def _metadata_tables(folder: Path) -> list[Path]:
    names = {f"metadata{suffix}" for suffix in _TABLE_SUFFIXES}
    return sorted(path for path in folder.iterdir() if path.name.lower() in names)


def _read_metadata(folder: Path, needs_table: bool) -> list[Line]:
    tables = _metadata_tables(folder)
    if len(tables) > 1:
        raise InputError(f"{folder} has both {tables[0].name} and {tables[1].name}. Keep one.")
    if not tables:
        if needs_table:
            raise InputError(
                f"{folder} has no metadata.csv. Add one with the columns file_name and license, "
                "or set corpus.allow_unknown_licenses=true."
            )
        return []
    rows = read_table(tables[0], _COLUMNS, required=["file_name"])
    if needs_table and rows and not {"license", "license_url"} & rows[0].cells.keys():
        raise InputError(f"{tables[0]}: found no column named license or license_url.")
    return rows


def _path(folder: Path, row: Line) -> Path:
    if not row["file_name"]:
        raise row.error("file_name is empty.")
    path = Path(os.path.normpath(folder / row["file_name"].replace("\\", "/")))
    if not path.is_relative_to(folder):
        raise row.error(f"{row['file_name']!r} is outside the corpus folder.")
    return path


def _license(row: Line) -> License:
    named, linked = parse_license(row["license"]), parse_license(row["license_url"])
    if UNKNOWN in (named.code, linked.code):
        # A note such as "all rights reserved" is not overruled by a link.
        return named if row["license"] else linked
    if named.code != linked.code and {named.code, linked.code} != {"cc0", "public-domain"}:
        raise row.error(f"license says {named.code} but license_url says {linked.code}. Correct one of them.")
    return linked


def _visible_files(folder: Path) -> list[Path]:
    paths = (path for path in folder.rglob("*") if not any(p.startswith(".") for p in path.relative_to(folder).parts))
    return sorted(path for path in paths if path.is_file())


def _comparable(path: Path) -> str:
    """macOS decomposes the accents in file names, and spreadsheets do not."""
    return unicodedata.normalize("NFC", str(path))
