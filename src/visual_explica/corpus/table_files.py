"""Streams some columns of a Parquet, CSV or JSON Lines file, or of a folder of them, on any fsspec file system."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import Any

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from visual_explica.core.delimited import Record, read_records
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.files import is_hidden
from visual_explica.core.tables import json_lines, text_of

_JSON_LINES = (".jsonl", ".ndjson", ".jsonl.gz")
_DELIMITED = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
SUFFIXES = (".parquet", *_DELIMITED, *_JSON_LINES)
# A column of our own, which holds the place of a row whose cells cannot be matched to the columns.
MALFORMED = "visual-explica malformed"

# Few, because one long stored value may stand in every row.
_BATCH_ROWS = 256
# JSON Lines has no header, so its columns are the keys of this many rows.
_ROWS_FOR_NAMES = 1000
_READ_BUFFER = 8_000_000
_URL = re.compile(r"https?://.+", re.IGNORECASE)

_Cells = Mapping[str, Any]

ChooseColumns = Callable[[list[str], str], tuple[Sequence[str], str | None]]
"""Takes a file's column names and its path. Returns the columns to read, and the one that has URLs, if any."""


@dataclass(frozen=True)
class OpenFile:
    """A file's `batches` of rows, the `names` of all its columns, and its number of `rows` if the format holds that."""

    batches: Iterator[pa.RecordBatch]
    names: list[str]
    rows: int | None


class TableFiles:
    def __init__(self, address: str) -> None:
        self.address = address

    @cached_property
    def _system(self) -> tuple[Any, str]:
        try:
            system, root = fsspec.url_to_fs(self.address)
        except (ImportError, ValueError) as error:
            raise InputError(f"Cannot open {self.address}: {error}") from error
        return system, root

    @cached_property
    def files(self) -> list[str]:
        with self._reading(self.address):
            system, root = self._system
            tables = (file for file in system.find(root) if file.lower().endswith(SUFFIXES))
            found = sorted(file for file in tables if not is_hidden(PurePath(file.removeprefix(root))))
        if not found:
            raise InputError(f"Found no Parquet, CSV or JSONL file at {self.address}. If it is gated, set HF_TOKEN.")
        # A folder may have one table in several formats.
        by_format = (
            [file for file in found if file.lower().endswith(suffixes)] for suffixes in (".parquet", _DELIMITED)
        )
        return next(filter(None, by_format), found)

    def address_of(self, file: str) -> str:
        """Returns one of `files` with its file system's protocol."""
        return str(self._system[0].unstrip_protocol(file)) if "://" in self.address else file

    @contextmanager
    def opened(self, file: str, choose: ChooseColumns) -> Iterator[OpenFile]:
        """Opens one of `files`. Whatever goes wrong while it is read becomes one of our own errors."""
        system = self._system[0]
        with self._reading(file):
            if file.lower().endswith(".parquet"):
                with system.open(file, "rb") as stream:
                    table = pq.ParquetFile(stream, buffer_size=_READ_BUFFER, pre_buffer=False)
                    names = table.schema_arrow.names
                    used, _ = choose(names, file)
                    batches = table.iter_batches(_BATCH_ROWS, columns=used, use_threads=False)
                    yield OpenFile(batches, names, table.metadata.num_rows)
            elif file.lower().endswith(_JSON_LINES):
                with system.open(file, "rt", compression="infer", encoding="utf-8-sig") as stream:
                    objects = (record for _, record in json_lines(Path(file), stream) if record)
                    first = list(islice(objects, _ROWS_FOR_NAMES))
                    names = list(dict.fromkeys(name for record in first for name in record))
                    used, _ = choose(names, file)
                    cells = ({name: _cell_text(record.get(name)) for name in used} for record in chain(first, objects))
                    yield OpenFile(_in_batches(cells, used), names, None)
            else:
                with system.open(file, "rt", compression="infer", encoding="utf-8-sig", newline="") as stream:
                    header = stream.readline()
                    records = read_records(chain([header], stream), max(",\t;|", key=header.count), file)
                    names = list(next(records).cells)
                    used, url_column = choose(names, file)
                    rows = _by_name(records, names, names.index(url_column) if url_column else 0, file)
                    yield OpenFile(_in_batches(rows, used), names, None)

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


def _in_batches(rows: Iterator[_Cells], columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    schema = pa.schema([(name, pa.string()) for name in (*columns, MALFORMED)])
    while group := list(islice(rows, _BATCH_ROWS)):
        yield pa.RecordBatch.from_pylist(group, schema)


def _cell_text(value: object) -> str:
    """Returns a JSON value as a cell's text. A list, as of several captions, is joined."""
    return " ".join(map(text_of, value)) if isinstance(value, list) else text_of(value)


def _by_name(records: Iterator[Record], names: Sequence[str], url_position: int, file: str) -> Iterator[_Cells]:
    for record in (each for each in records if each.cells):
        if cause := record.stray_quote(len(names), url_position, _URL):
            raise InputError(f"{file}, row {record.number}: {cause}")
        extra = {MALFORMED: f"{file}, row {record.number}"} if any(record.cells[len(names) :]) else {}
        yield dict(zip(names, record.cells, strict=False)) | extra
