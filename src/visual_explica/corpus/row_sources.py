"""Corpora that are long tables, read as a stream: URL tables, and the output of img2dataset."""

import csv
import tarfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any, Protocol

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.files import digest
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import CorpusConfig
from visual_explica.corpus.columns import Columns, column_settings
from visual_explica.corpus.fetcher import tar_member_path
from visual_explica.pictures.records import Listing

TABLE_SUFFIXES = (".parquet", ".csv", ".tsv", ".csv.gz", ".tsv.gz")

_BATCH_ROWS = 10_000
_READ_BUFFER = 8_000_000
_MAX_CELL = 10_000_000

_Record = Mapping[str, Any]


class RowSource(Protocol):
    """`key` names its content, and the way its columns are read."""

    address: str

    @property
    def key(self) -> str: ...

    def count_rows(self) -> int: ...

    def rows(self, wanted: Callable[[int], bool]) -> Iterator[tuple[int, Listing | Reason]]:
        """The wanted rows, by their numbers from 0."""


class UrlTable:
    """A Parquet or CSV file, or a folder of them, on any fsspec file system."""

    def __init__(self, address: str, config: CorpusConfig, cache: Cache) -> None:
        self.address = address
        self._config = config
        self._cache = cache

    @cached_property
    def key(self) -> str:
        """A remote table goes by its address, so that a build needs no network once it is indexed."""
        content = self.address if "://" in self.address else [self._cache.file_sha256(Path(f)) for f in self._files]
        return digest(content, column_settings(self._config))[:12]

    def check_columns(self) -> None:
        with self._opened(self._files[0]):
            pass

    def count_rows(self) -> int:
        total = 0
        for file in self._files:
            with self._opened(file) as (_, records, known_count):
                total += sum(1 for _ in records) if known_count is None else known_count
        return total

    def rows(self, wanted: Callable[[int], bool]) -> Iterator[tuple[int, Listing | Reason]]:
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
            found = sorted(file for file in system.find(root) if file.lower().endswith(TABLE_SUFFIXES))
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


class Img2Dataset:
    """A folder that img2dataset wrote, as files or as tars. It saves licenses only with --save_additional_columns."""

    def __init__(self, folder: Path, config: CorpusConfig, cache: Cache) -> None:
        self.address = str(folder)
        self._config = config
        self._cache = cache
        self._tables = self.finished_shards(folder)

    @staticmethod
    def finished_shards(folder: Path) -> list[Path]:
        """img2dataset writes a shard's statistics last."""
        return sorted(each for each in folder.glob("*.parquet") if each.with_name(f"{each.stem}_stats.json").exists())

    @cached_property
    def key(self) -> str:
        tables = [self._cache.file_sha256(table) for table in self._tables]
        return digest(self.address, tables, column_settings(self._config))[:12]

    def count_rows(self) -> int:
        return sum(len(_read_shard(table)) for table in self._tables)

    def rows(self, wanted: Callable[[int], bool]) -> Iterator[tuple[int, Listing | Reason]]:
        numbers = count()
        for path in self._tables:
            table = _read_shard(path)
            columns = Columns(table.schema.names, self._config)
            columns.require(str(path), url=False)
            pictures = self._pictures(path)
            for record, number in zip(table.to_pylist(), numbers, strict=False):
                if not wanted(number):
                    continue
                if record["status"] != "success":
                    yield number, Reason.NOT_DOWNLOADED
                else:
                    picture = pictures.get(record["key"])
                    yield number, columns.listing(record, picture) if picture else Reason.MISSING_FILE

    @staticmethod
    def _pictures(table: Path) -> dict[str, str]:
        """Each picture's place, by its key."""
        if not (tar := table.with_suffix(".tar")).exists():
            found = [(path, str(path)) for path in table.with_suffix("").glob("*")]
        else:
            try:
                with tarfile.open(tar, "r:") as archive:
                    found = [(Path(each.name), tar_member_path(tar, each.offset_data, each.size)) for each in archive]
            except tarfile.TarError as error:
                raise InputError(f"{tar} is damaged: {error}.") from error
        return {name.stem: place for name, place in found if name.suffix not in (".json", ".txt")}


def _read_shard(path: Path) -> pa.Table:
    try:
        return pq.read_table(path)
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from error
