"""Reads a table's rows with their captions, which may lie in a second table."""

import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from visual_explica.core.errors import InputError
from visual_explica.core.settings import IndexConfig
from visual_explica.core.tables import match_header, text_of, unless_missing
from visual_explica.corpus.columns import Columns
from visual_explica.corpus.fetcher import parquet_cell_path
from visual_explica.corpus.table_files import MALFORMED, TableFiles

# CommonCatalog has both of the first two. Its `caption` is what the uploader wrote, which is mostly nothing.
MODELS_CAPTION = "blip2_caption"
_CAPTION_COLUMNS = (MODELS_CAPTION, "caption", "caption_1", "description", "text")
_PICTURE_COLUMNS = ("jpg", "image", "image_bytes", "png", "webp")


@dataclass(frozen=True)
class Layout:
    """The columns of one file. `picture` has the pictures' bytes, and `join` ties a row to its captions."""

    columns: Columns
    caption: str | None
    join: str | None
    picture: str | None
    width: str | None
    height: str | None

    @cached_property
    def listed(self) -> list[str]:
        """The columns that a listing is read from."""
        return self.columns.used

    @property
    def used(self) -> list[str]:
        """The columns that are read for the index. The pictures' bytes are not among them."""
        return sorted({*self.listed, *filter(None, (self.caption, self.join, self.width, self.height))})


@dataclass(frozen=True, slots=True)
class CaptionedRow:
    """`cells` are by their columns' names. `path` leads to the picture's bytes if the table holds them."""

    layout: Layout
    cells: Mapping[str, Any]
    caption: str
    path: str | None


class CaptionRows:
    def __init__(self, address: str, config: IndexConfig) -> None:
        self.table = TableFiles(address)
        self._config = config
        self._settings = config.proposing

    def check(self) -> None:
        """Requires the columns that are needed, in the first file of each table that is on this machine."""
        settings = self._settings
        if bool(settings.caption_table) != bool(settings.caption_join):
            raise InputError("Set search.caption_table and search.caption_join together, or neither.")
        tables = [(self.table, self._choose), (TableFiles(settings.caption_table or ""), self._choose_captions)]
        for table, choose in tables:
            if table.address and "://" not in table.address:
                with table.opened(table.files[0], choose):
                    pass

    def first_layout(self) -> Layout:
        """Returns the columns of the table's first file."""
        file = self.table.files[0]
        with self.table.opened(file, self._choose) as opened:
            return self._layout(opened.names, file)

    def read(self, scratch: Path, skip: int) -> Iterator[CaptionedRow]:
        """Yields every row after the first `skip`, always in the same order."""
        with self._joined_captions(scratch) as joined:
            for file in self.table.files:
                with self.table.opened(file, self._choose) as opened:
                    if opened.rows is not None and opened.rows <= skip:
                        skip -= opened.rows
                        continue
                    layout = self._layout(opened.names, file)
                    place = partial(parquet_cell_path, self.table.address_of(file), layout.picture or "")
                    records = (record for batch in opened.batches for record in batch.to_pylist())
                    for number, record in enumerate(records):
                        if skip:
                            skip -= 1
                        else:
                            caption = _caption_of(record, layout, joined)
                            yield CaptionedRow(layout, record, caption, place(number) if layout.picture else None)

    def _layout(self, names: list[str], file: str) -> Layout:
        columns = Columns(names, self._config.corpus)
        picture = self._picture_column(names, has_urls=bool(columns.url)) if file.lower().endswith(".parquet") else None
        columns.require(file, url=not picture)
        join = self._settings.caption_join
        return Layout(
            columns=columns,
            caption=None if join else self._caption_column(names, file),
            join=_required(names, [join], file, "search.caption_join") if join else None,
            picture=picture,
            width=_first_of(names, ["width"]),
            height=_first_of(names, ["height"]),
        )

    def _picture_column(self, names: list[str], *, has_urls: bool) -> str | None:
        """Bytes on this machine beat a download. Beside a URL, though, a column `image` may well hold a name."""
        if not has_urls:
            return _first_of(names, _PICTURE_COLUMNS)
        is_local = "://" not in self.table.address
        return _first_of(names, [name for name in _PICTURE_COLUMNS if name != "image"]) if is_local else None

    def _choose(self, names: list[str], file: str) -> tuple[list[str], str | None]:
        layout = self._layout(names, file)
        return layout.used, layout.columns.url

    def _choose_captions(self, names: list[str], file: str) -> tuple[list[str], None]:
        join = _required(names, [self._settings.caption_join or ""], file, "search.caption_join")
        return [join, self._caption_column(names, file)], None

    def _caption_column(self, names: list[str], file: str) -> str:
        named = self._settings.caption_column
        usual = None if named else _first_of(names, _CAPTION_COLUMNS)
        return usual or _required(names, [named or "caption"], file, "search.caption_column")

    @contextmanager
    def _joined_captions(self, scratch: Path) -> Iterator[sqlite3.Connection | None]:
        """Yields the second table's captions in a temporary database, since millions would not fit in memory."""
        if not self._settings.caption_table:
            yield None
            return
        path = scratch / "joined-captions.sqlite"
        path.unlink(missing_ok=True)
        table = TableFiles(self._settings.caption_table)
        with closing(sqlite3.connect(path)) as database:
            database.executescript("PRAGMA journal_mode = OFF; CREATE TABLE captions (key TEXT, caption TEXT)")
            for file in table.files:
                with table.opened(file, self._choose_captions) as opened:
                    (key, caption), _ = self._choose_captions(opened.names, file)
                    for batch in opened.batches:
                        rows = [(_join_key(row[key]), _as_text(row[caption])) for row in batch.to_pylist()]
                        database.executemany("INSERT INTO captions VALUES (?, ?)", [row for row in rows if row[0]])
            database.execute("CREATE INDEX by_key ON captions (key)")
            yield database
        path.unlink()


def _caption_of(record: Mapping[str, Any], layout: Layout, joined: sqlite3.Connection | None) -> str:
    if record.get(MALFORMED):  # Without a caption, the row is never found.
        return ""
    if not joined:
        return _as_text(record[layout.caption or ""])
    found = joined.execute("SELECT caption FROM captions WHERE key = ?", (_join_key(record[layout.join or ""]),))
    return " ".join(caption for (caption,) in found)


def _join_key(cell: object) -> str:
    """Returns an id as both tables give it. pandas saves 12062 as 12062.0 if any row lacks its id."""
    return re.sub(r"^0*([0-9]+)(?:[.,]0+)?$", r"\1", unless_missing(text_of(cell)))


def _as_text(cell: object) -> str:
    """A cell may be empty, or hold a list of captions."""
    if isinstance(cell, list):
        return " ".join(map(_as_text, cell))
    return unless_missing(text_of(cell))


def _first_of(names: Sequence[str], wanted: Sequence[str]) -> str | None:
    return next((names[at] for name in wanted for at in match_header(names, {name: ()})), None)


def _required(names: Sequence[str], wanted: Sequence[str], file: str, setting: str) -> str:
    found = _first_of(names, wanted)
    if not found:
        raise InputError(f"{file} has no column {wanted[0]!r}. Name one with {setting}. It has: {', '.join(names)}.")
    return found
