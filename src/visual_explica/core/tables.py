"""Reads a table as people save it, and keeps each row's number for error messages."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bs4 import UnicodeDammit

from visual_explica.core.errors import InputError

MAX_FILE_BYTES = 500_000_000
MAX_ROWS = 1_000_000
_HEADER_SEARCH_ROWS = 30
# A last line of our own, which ends up inside a cell if a quote is left open.
_END = "\0end\0"

_Grid = Iterator[tuple[int, Sequence[object]]]


@dataclass(frozen=True)
class Line:
    """A row as its file has it. Cells are trimmed text. A column that the table lacks reads as empty."""

    path: Path
    number: int
    cells: Mapping[str, str]
    header: Sequence[str] = ()

    def has_heading(self, name: str) -> bool:
        """Whether the file itself calls some column `name`."""
        return _simplify(name) in map(_simplify, self.header)

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    @property
    def place(self) -> str:
        return f"{self.path}, row {self.number}"

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {cause}")


def read_table(path: Path, columns: Mapping[str, Sequence[str]], required: Collection[str]) -> list[Line]:
    """Reads CSV, TSV, xlsx, Parquet or JSON Lines.

    `columns` maps each wanted column to the other names that it may go by. Case, spaces and punctuation in names are
    ignored, and so are other columns, empty rows and anything above the header.
    """
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES // 10**6} MB for a table.")
    closest: set[str] = set()
    try:
        for grid in _readings(path):
            for _, (number, cells) in zip(range(_HEADER_SEARCH_ROWS), grid, strict=False):
                names = [_text(cell) for cell in cells]
                header = match_header(names, columns)
                if set(required) <= set(header.values()):
                    _refuse_twice_named(Line(path, number, {}), header, names)
                    return list(_rows(path, grid, header, names))
                closest = max(closest, set(header.values()), key=len)
    except (ValueError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as a table: {error}") from error
    missing = ", ".join(column for column in required if column not in closest)
    raise InputError(f"{path}: found no column named {missing}. The header row needs {', '.join(required)}.")


def match_header(names: Sequence[str], columns: Mapping[str, Sequence[str]]) -> dict[int, str]:
    """The wanted columns, by their positions among `names`."""
    known = {_simplify(name): column for column, others in columns.items() for name in (column, *others)}
    return {at: known[key] for at, name in enumerate(names) if (key := _simplify(name)) in known}


def _refuse_twice_named(row: Line, header: Mapping[int, str], names: Sequence[str]) -> None:
    for column in header.values():
        if len(same := [repr(names[at]) for at in header if header[at] == column]) > 1:
            raise row.error(f"the columns {' and '.join(same)} both mean {column}. Keep one.")


def _rows(path: Path, grid: _Grid, header: Mapping[int, str], names: Sequence[str]) -> Iterator[Line]:
    for number, cells in grid:
        texts = [_text(cell) for cell in cells]
        if not any(texts) or texts == names:  # Joined files repeat the header.
            continue
        row = Line(path, number, {name: texts[at] if at < len(texts) else "" for at, name in header.items()}, names)
        if number > MAX_ROWS:
            raise row.error(f"a table may have at most {MAX_ROWS:,} rows.")
        if texts[-1].endswith(_END):
            raise row.error("a quote is opened and never closed.")
        if any(texts[len(names) :]):
            raise row.error("it has more cells than the header. Put quotes around a cell that holds the separator.")
        yield row


def _readings(path: Path) -> Iterator[_Grid]:
    """The ways in which the file could be a table: one for each sheet or separator."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        import pyarrow.parquet as pq

        yield _from_records(list(enumerate(pq.read_table(path).to_pylist(), 1)))
    elif suffix == ".xlsx":
        import openpyxl

        for sheet in openpyxl.load_workbook(path, data_only=True).worksheets:
            yield enumerate(sheet.iter_rows(values_only=True), 1)
    else:
        text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
        if suffix in (".jsonl", ".ndjson"):
            yield _from_records(list(_json_lines(path, text)))
        else:
            yield from (_delimited(path, text, separator) for separator in ",;\t|" if separator in text)
            yield _delimited(path, text, ",")


def _delimited(path: Path, text: str, separator: str) -> _Grid:
    reader = csv.reader(io.StringIO(f"{text}\n{_END}", newline=""), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if cells != [_END]:
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise Line(path, number, {}).error(f"{error}. Is a quote left open?") from error


def _json_lines(path: Path, text: str) -> Iterator[tuple[int, Mapping[str, object]]]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            record = json.loads(line) if line.strip() else {}
        except json.JSONDecodeError as error:
            raise Line(path, number, {}).error(f"it is not JSON ({error.msg}).") from error
        if not isinstance(record, dict):
            raise Line(path, number, {}).error("it is not a JSON object.")
        yield number, record


def _from_records(records: Sequence[tuple[int, Mapping[str, object]]]) -> _Grid:
    names = list(dict.fromkeys(name for _, record in records for name in record))
    yield 1, names
    for number, record in records:
        yield number, [record.get(name) for name in names]


def _text(cell: object) -> str:
    if cell is None or cell != cell:  # NaN is how data frames write an empty cell.
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _simplify(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
