"""A corpus that is a table of URLs, read as a stream."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import pyarrow as pa

from visual_explica.core.files import digest
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import DownloadConfig
from visual_explica.corpus.columns import Columns, column_settings
from visual_explica.corpus.corpus import NumberedRows, StreamedCorpus, every_row
from visual_explica.corpus.kinds.folder import holds_pictures
from visual_explica.corpus.sampling import Wanted
from visual_explica.corpus.table_copy import TableCopy
from visual_explica.corpus.table_files import MALFORMED, SUFFIXES, OpenFile, TableFiles
from visual_explica.pictures.records import Listing


class UrlTable(StreamedCorpus):
    """A Parquet or CSV file, or a folder of them, on any fsspec file system."""

    IS_CRAWLED = True
    _copy: TableCopy

    @staticmethod
    def recognises(address: str) -> bool:
        """A table beside pictures is more likely their metadata.csv under another name."""
        if "://" in address:
            return True
        files = path.iterdir() if (path := Path(address)).is_dir() else [path]
        return any(
            file.name.lower().endswith(SUFFIXES) and file.name[:2] != "._" for file in files
        ) and not holds_pictures(path)

    @cached_property
    def key(self) -> str:
        """A remote table goes by its address, so that a build needs no network once it is indexed."""
        settings = column_settings(self._config)
        if "://" in self.address:
            return digest(self.address, settings)[:12]
        hashes = [self._cache.file_sha256(Path(file)) for file in self._table.files]
        return digest(hashes, [*settings, *self._newly_used_columns()])[:12]

    def _newly_used_columns(self) -> list[str]:
        """Returns the columns that an earlier release's index of this table lacks, so that it is made afresh."""
        with self._opened(self._table.files[0]) as opened:
            return Columns(opened.names, self._config).newly_used

    def check(self) -> None:
        if "://" not in self.address:
            with self._opened(self._table.files[0]):
                pass

    def prepare(self, folder: Path, download: DownloadConfig) -> None:
        self._copy = TableCopy(folder / "table")

    def has_copy(self) -> bool:
        return self._copy.exists()

    def count_rows(self) -> int:
        total = 0
        for file in self._table.files:
            with self._opened(file) as opened:
                total += sum(map(len, opened.batches)) if opened.rows is None else opened.rows
        return total

    def rows(self, wanted: Callable[[int], bool] = every_row) -> NumberedRows:
        listings = (listing for batch in self._batches() for listing in self._listings(batch))
        return ((number, listing) for number, listing in enumerate(listings) if wanted(number))

    def by_rank(self, wanted: Wanted) -> NumberedRows:
        """Low ranks lie all over the table, so it is streamed whole, but only once."""
        if not self.has_copy():
            self._copy.write(self._batches(), len(wanted))
        return chain.from_iterable(
            zip(ranks, self._listings(rows), strict=True) for ranks, rows in self._copy.read(wanted)
        )

    def _batches(self) -> Iterator[pa.RecordBatch]:
        for file in self._table.files:
            with self._opened(file) as opened:
                yield from opened.batches

    def _listings(self, rows: pa.Table | pa.RecordBatch) -> Iterator[Listing]:
        columns = Columns(rows.schema.names, self._config)
        for record in rows.to_pylist():
            listing, place = columns.listing(record), record.get(MALFORMED)
            yield replace(listing, fault=Reason.MALFORMED_ROW, place=place) if place else listing

    @cached_property
    def _table(self) -> TableFiles:
        return TableFiles(self.address)

    def _opened(self, file: str) -> AbstractContextManager[OpenFile]:
        return self._table.opened(file, self._choose_columns)

    def _choose_columns(self, names: list[str], file: str) -> tuple[list[str], str | None]:
        columns = Columns(names, self._config)
        columns.require(file, url=True)
        return columns.used, columns.url
