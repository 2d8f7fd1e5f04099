"""A corpus that is a folder of pictures, with tables of their licenses in it or in its subfolders."""

import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import chain, islice, pairwise
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.files import visible_files
from visual_explica.core.progress import track
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import CorpusConfig
from visual_explica.core.tables import MissingColumnError, TableRow, match_header, read_table
from visual_explica.corpus.columns import LicenseColumns, first_filled, read_listing
from visual_explica.corpus.corpus import ListedCorpus, NumberedRows, every_row
from visual_explica.corpus.licenses import UNKNOWN
from visual_explica.pictures.decoder import MAX_BYTES
from visual_explica.pictures.records import Listing

log = logging.getLogger(__name__)

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl")
# Some of these cannot be read. They are listed all the same, so that each is named and counted.
_IMAGE_SUFFIXES = {
    ".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".gif", ".bmp", ".tif", ".tiff", ".jxl"
}  # fmt: skip
_COLUMNS = {
    "file_name": ("file", "path"),
    "license_version": (),
    "url": ("source_url", "image_url"),
    "webpage_url": ("page_url",),
    "foreign_landing_url": (),
    "author": ("creator", "photographer"),
    "title": (),
    "copyright": (),
}
_SAMPLED_ROWS = 50
_FILES_AT_ONCE = 200
_FILE_NAME = re.compile(f".+({'|'.join(map(re.escape, _IMAGE_SUFFIXES))})", re.IGNORECASE)


class Folder(ListedCorpus):
    @staticmethod
    def recognises(address: str) -> bool:
        return Path(address).is_dir() and any(map(_is_metadata, Path(address).iterdir()))

    def check(self) -> None:
        if not (listings := self._listed):
            raise InputError(f"The corpus {self.address} holds no pictures.")
        given = {role for each in listings for row in each.details for role, _ in row}
        if (needed := self._config.NEEDED) and given.isdisjoint(needed):
            raise InputError(f"The metadata of {self.address} has none of the columns {', '.join(needed)}.")

    def rows(self, wanted: Callable[[int], bool] = every_row) -> NumberedRows:
        listed = enumerate(track(self._listed, "Listing pictures"))
        chosen = ((number, listing) for number, listing in listed if wanted(number))
        while batch := dict(islice(chosen, _FILES_AT_ONCE)):
            yield from zip(batch, self._identify(list(batch.values())), strict=True)

    @cached_property
    def _listed(self) -> list[Listing]:
        return self.listings()

    def listings(self) -> list[Listing]:
        """The tables' rows, then the pictures that they omit, whose license is unknown."""
        folder = Path(self.address)
        files, alike = sorted(visible_files(folder)), defaultdict(list)
        for path in files:
            alike[_comparable(path)].append(path)
        listings, unlisted = [], dict.fromkeys(path for path in files if path.suffix.lower() in _IMAGE_SUFFIXES)
        tables = self._tables(files)
        for line in (line for table in tables for line in self._read(table, tables)):
            path = _path(folder, line)
            if path not in (found := alike[_comparable(path)]) and len(found) == 1:
                [path] = found
            unlisted.pop(path, None)
            cells = {column: " ".join(line[column].split()) for column in line.cells}
            cells["webpage_url"] = line["webpage_url"] or line["foreign_landing_url"]
            other = first_filled(self._config.OTHER_NAMES, line.__getitem__)
            cells |= {role: text for role, text in other.items() if not cells.get(role)}
            details = first_filled(self._config.detail_columns, line.__getitem__)
            statements = _license_columns(tuple(line.cells), self._config).statements(cells.__getitem__)
            listing = read_listing(cells, statements, str(path), details)
            listings.append(replace(listing, place=line.place))
        return [*listings, *(Listing(UNKNOWN, path=str(path)) for path in unlisted)]

    def _tables(self, files: Sequence[Path]) -> list[Path]:
        tables = list(filter(_is_metadata, files))
        for one, other in pairwise(tables):
            if one.parent == other.parent:
                raise InputError(f"{one.parent} has both {one.name} and {other.name}. Keep one.")
        if not tables and not self._config.allow_unknown_licenses:
            # Such a table may say that some pictures must not be used.
            misnamed = next((path for path in files if path.suffix.lower() in _TABLE_SUFFIXES), None)
            other_way = f"rename {misnamed} if it has them" if misnamed else "set corpus.allow_unknown_licenses=true"
            raise InputError(
                f"{self.address} has no metadata.csv. Add one with the columns file_name and license, or {other_way}."
            )
        return tables

    def _read(self, table: Path, tables: Sequence[Path]) -> list[TableRow]:
        """A table below another may be about something else, such as a camera's settings."""
        config = self._config
        names = chain(LicenseColumns.usual_names(config), *config.OTHER_NAMES.values(), *config.detail_columns.values())
        more: dict[str, tuple[str, ...]] = dict.fromkeys(names, ())
        # Two spellings of one name would be one column, so the user's replaces ours.
        for named in config.named_details.values():
            more = {name: () for name in more if not match_header([name], {named: ()})} | {named: ()}
        try:
            lines = read_table(table, _COLUMNS | more, ["file_name"], _FILE_NAME)
            has_licenses = not lines or _license_columns(tuple(lines[0].cells), config).can_state_license
            if not has_licenses and not config.allow_unknown_licenses:
                raise MissingColumnError(f"{table}: found no column named license or license_url.")
        except MissingColumnError as error:
            if not any(other.parent in table.parent.parents for other in tables):
                raise
            log.warning("This table is passed over. %s", error)
            return []
        if lines:
            _check_details(lines, config)
        return lines

    def _identify(self, listings: Sequence[Listing]) -> Iterator[Listing]:
        """Gives each listing its image id, or else its fault."""
        paths = [Path(listing.location) for listing in listings]
        too_large = set(filter(_is_too_large, paths))
        hashes = self._cache.file_sha256s(path for path in paths if path not in too_large)
        for listing, path in zip(listings, paths, strict=True):
            if path in hashes:
                yield replace(listing, image_id=hashes[path])
            else:
                yield replace(listing, fault=Reason.TOO_LARGE if path in too_large else Reason.MISSING_FILE)


def _is_too_large(path: Path) -> bool:
    with suppress(OSError):
        return path.stat().st_size > MAX_BYTES
    return False


@lru_cache(maxsize=16)
def _license_columns(names: tuple[str, ...], config: CorpusConfig) -> LicenseColumns:
    return LicenseColumns(names, config)


def _check_details(lines: Sequence[TableRow], config: CorpusConfig) -> None:
    """Requires the columns that the settings name, and lets the recipe warn of those that are not read."""
    line = lines[0]
    for name in config.named_details.values():
        if not line.has_heading(name):
            present = ", ".join(line.header)
            raise InputError(
                f"{line.path} has no column {name!r}, which the settings name. Its columns are: {present}."
            )
    read = match_header(line.header, _COLUMNS | dict.fromkeys(chain(*config.detail_columns.values()), ()))
    unread: dict[str, list[str]] = {name: [] for at, name in enumerate(line.header) if at not in read}
    for name, cell in chain.from_iterable(each.others for each in lines[:_SAMPLED_ROWS]):
        if name in unread:
            unread[name].append(cell)
    config.warn_of_unread(str(line.path), unread)


def holds_pictures(folder: Path) -> bool:
    return any(path.suffix.lower() in _IMAGE_SUFFIXES for path in visible_files(folder))


def _is_metadata(path: Path) -> bool:
    return path.stem.lower() == "metadata" and path.suffix.lower() in _TABLE_SUFFIXES


def _path(folder: Path, line: TableRow) -> Path:
    if not line["file_name"]:
        raise line.error("file_name is empty.")
    path = Path(os.path.normpath(line.path.parent / line["file_name"].replace("\\", "/")))
    if not path.is_relative_to(folder):
        raise line.error(f"{line['file_name']!r} is outside the corpus folder.")
    return path


def _comparable(path: Path) -> str:
    """macOS decomposes the accents in file names, and neither it nor Windows tells `a.JPG` from `a.jpg`."""
    return unicodedata.normalize("NFC", str(path)).casefold()
