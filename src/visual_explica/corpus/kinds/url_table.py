"""A corpus that is a table of URLs, read as a stream."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import Any

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from visual_explica.core.delimited import Record, read_records
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.files import digest, is_hidden
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import DownloadConfig
from visual_explica.corpus.columns import Columns, column_settings
from visual_explica.corpus.corpus import NumberedRows, StreamedCorpus, every_row
from visual_explica.corpus.kinds.folder import holds_pictures
from visual_explica.corpus.sampling import Wanted
from visual_explica.corpus.table_copy import TableCopy
from visual_explica.pictures.records import Listing

_SUFFIXES = (".parquet", ".csv", ".tsv", ".csv.gz", ".tsv.gz")

# Few, because one long stored value may stand in every row.
_BATCH_ROWS = 256
_READ_BUFFER = 8_000_000
_URL = re.compile(r"https?://.+", re.IGNORECASE)
# A key of our own, for a row whose cells cannot be matched to the columns.
_MALFORMED = "visual-explica malformed"

_Cells = Mapping[str, Any]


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
            file.name.lower().endswith(_SUFFIXES) and file.name[:2] != "._" for file in files
        ) and not holds_pictures(path)

    @cached_property
    def key(self) -> str:
        """A remote table goes by its address, so that a build needs no network once it is indexed."""
        settings = column_settings(self._config)
        if "://" in self.address:
            return digest(self.address, settings)[:12]
        hashes = [self._cache.file_sha256(Path(file)) for file in self._files]
        return digest(hashes, [*settings, *self._newly_used_columns()])[:12]

    def _newly_used_columns(self) -> list[str]:
        """Returns the columns that an earlier release's index of this table lacks, so that it is made afresh."""
        with self._opened(self._files[0]) as (batches, _):
            first = next(batches, None)
        return [] if first is None else Columns(first.schema.names, self._config).newly_used

    def check(self) -> None:
        if "://" not in self.address:
            with self._opened(self._files[0]):
                pass

    def prepare(self, folder: Path, download: DownloadConfig) -> None:
        self._copy = TableCopy(folder / "table")

    def has_copy(self) -> bool:
        return self._copy.exists()

    def count_rows(self) -> int:
        total = 0
        for file in self._files:
            with self._opened(file) as (batches, known_count):
                total += sum(map(len, batches)) if known_count is None else known_count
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
        for file in self._files:
            with self._opened(file) as (batches, _):
                yield from batches

    def _listings(self, rows: pa.Table | pa.RecordBatch) -> Iterator[Listing]:
        columns = Columns(rows.schema.names, self._config)
        for record in rows.to_pylist():
            listing, place = columns.listing(record), record.get(_MALFORMED)
            yield replace(listing, fault=Reason.MALFORMED_ROW, place=place) if place else listing

    @cached_property
    def _system(self) -> tuple[Any, str]:
        try:
            system, root = fsspec.url_to_fs(self.address)
        except (ImportError, ValueError) as error:
            raise InputError(f"Cannot open {self.address}: {error}") from error
        return system, root

    @cached_property
    def _files(self) -> list[str]:
        with self._reading(self.address):
            system, root = self._system
            tables = (file for file in system.find(root) if file.lower().endswith(_SUFFIXES))
            found = sorted(file for file in tables if not is_hidden(PurePath(file.removeprefix(root))))
        if not found:
            raise InputError(f"Found no Parquet or CSV file at {self.address}. If it is gated, set HF_TOKEN.")
        return [file for file in found if file.lower().endswith(".parquet")] or found

    @contextmanager
    def _opened(self, file: str) -> Iterator[tuple[Iterator[pa.RecordBatch], int | None]]:
        """The columns of the file that are used, and its number of rows if the format holds it."""
        system = self._system[0]
        with self._reading(file):
            if file.lower().endswith(".parquet"):
                with system.open(file, "rb") as stream:
                    table = pq.ParquetFile(stream, buffer_size=_READ_BUFFER, pre_buffer=False)
                    columns = self._columns(table.schema_arrow.names, file)
                    batches = table.iter_batches(_BATCH_ROWS, columns=columns.used, use_threads=False)
                    yield batches, table.metadata.num_rows
            else:
                with system.open(file, "rt", compression="infer", encoding="utf-8-sig", newline="") as stream:
                    header = stream.readline()
                    records = read_records(chain([header], stream), max(",\t;|", key=header.count), file)
                    columns = self._columns(names := list(next(records).cells), file)
                    cells = _by_name(records, names, names.index(columns.url), file)
                    schema = pa.schema([(name, pa.string()) for name in (*columns.used, _MALFORMED)])
                    groups = iter(lambda: list(islice(cells, _BATCH_ROWS)), [])
                    yield (pa.RecordBatch.from_pylist(group, schema) for group in groups), None

    def _columns(self, names: list[str], file: str) -> Columns:
        columns = Columns(names, self._config)
        columns.require(file, url=True)
        return columns

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except UnicodeDecodeError:
            raise InputError(f"{what} is not UTF-8. Save it as 'CSV UTF-8', or as Parquet.") from None
        except (ValueError, EOFError, FileNotFoundError) as error:
            raise InputError(f"{what} cannot be read as a table: {error}") from error
        except Exception as error:  # Each remote file system has errors of its own.
            if "://" not in self.address:
                raise InputError(f"{what} cannot be read as a table: {error}") from error
            raise ServiceError(f"Could not read {what}: {error}") from error


def _by_name(records: Iterator[Record], names: Sequence[str], url_position: int, file: str) -> Iterator[_Cells]:
    for record in (each for each in records if each.cells):
        if cause := record.stray_quote(len(names), url_position, _URL):
            raise InputError(f"{file}, row {record.number}: {cause}")
        extra = {_MALFORMED: f"{file}, row {record.number}"} if any(record.cells[len(names) :]) else {}
        yield dict(zip(names, record.cells, strict=False)) | extra
