"""A corpus that is a table of URLs, read as a stream."""

import csv
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any

import fsspec
import pyarrow.parquet as pq

from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.files import digest
from visual_explica.corpus.columns import Columns, column_settings
from visual_explica.corpus.corpus import NumberedRows, StreamedCorpus, every_row
from visual_explica.corpus.kinds.folder import holds_pictures

_SUFFIXES = (".parquet", ".csv", ".tsv", ".csv.gz", ".tsv.gz")

_BATCH_ROWS = 10_000
_READ_BUFFER = 8_000_000
_MAX_CELL = 10_000_000

_Record = Mapping[str, Any]


class UrlTable(StreamedCorpus):
    """A Parquet or CSV file, or a folder of them, on any fsspec file system."""

    @staticmethod
    def recognises(address: str) -> bool:
        """A table beside pictures is more likely their metadata.csv under another name."""
        if "://" in address:
            return True
        files = path.iterdir() if (path := Path(address)).is_dir() else [path]
        return any(file.name.lower().endswith(_SUFFIXES) for file in files) and not holds_pictures(path)

    @cached_property
    def key(self) -> str:
        """A remote table goes by its address, so that a build needs no network once it is indexed."""
        content = self.address if "://" in self.address else [self._cache.file_sha256(Path(f)) for f in self._files]
        return digest(content, column_settings(self._config))[:12]

    def check(self) -> None:
        if "://" not in self.address:
            with self._opened(self._files[0]):
                pass

    def count_rows(self) -> int:
        total = 0
        for file in self._files:
            with self._opened(file) as (_, records, known_count):
                total += sum(1 for _ in records) if known_count is None else known_count
        return total

    def rows(self, wanted: Callable[[int], bool] = every_row) -> NumberedRows:
        numbers = count()
        for file in self._files:
            with self._opened(file) as (columns, records, _):
                yield from (
                    (n, columns.listing(record)) for record, n in zip(records, numbers, strict=False) if wanted(n)
                )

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
            found = sorted(file for file in system.find(root) if file.lower().endswith(_SUFFIXES))
        if not found:
            raise InputError(f"Found no Parquet or CSV file at {self.address}. If it is gated, set HF_TOKEN.")
        return [file for file in found if file.lower().endswith(".parquet")] or found

    @contextmanager
    def _opened(self, file: str) -> Iterator[tuple[Columns, Iterator[_Record], int | None]]:
        """The file's columns, its records, and their number if the format holds it."""
        system = self._system[0]
        with self._reading(file):
            if file.lower().endswith(".parquet"):
                with system.open(file, "rb") as stream:
                    table = pq.ParquetFile(stream, buffer_size=_READ_BUFFER, pre_buffer=False)
                    columns = self._columns(table.schema_arrow.names, file)
                    batches = table.iter_batches(_BATCH_ROWS, columns=columns.used, use_threads=False)
                    yield columns, chain.from_iterable(each.to_pylist() for each in batches), table.metadata.num_rows
            else:
                with system.open(file, "rt", compression="infer", encoding="utf-8-sig", newline="") as stream:
                    header = stream.readline()
                    csv.field_size_limit(_MAX_CELL)
                    reader = csv.DictReader(chain([header], stream), delimiter=max(",\t;", key=header.count))
                    yield self._columns(list(reader.fieldnames or ()), file), reader, None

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
        except (ValueError, EOFError, csv.Error, FileNotFoundError) as error:
            raise InputError(f"{what} cannot be read as a table: {error}") from error
        except Exception as error:  # Each remote file system has errors of its own.
            if "://" not in self.address:
                raise
            raise ServiceError(f"Could not read {what}: {error}") from error
