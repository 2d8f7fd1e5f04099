"""Reads a table as people save it, and keeps each row's number for error messages."""

import io
import json
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice, starmap
from pathlib import Path

from visual_explica.core.delimited import Record, read_records
from visual_explica.core.errors import InputError
from visual_explica.core.files import sha256
from visual_explica.core.packed_tables import MAX_ROWS, MAX_TABLE_BYTES, over_limits, read_parquet, read_sheets
from visual_explica.core.printable import clipped, whole_characters
from visual_explica.core.text_files import read_text

_HEADER_SEARCH_ROWS = 30
# A message quotes cells, which may be of any length.
_LONGEST_CAUSE = 600

# The `sign` for `read_table` when the first column is free text. That has no one look, so this matches nothing.
FREE_TEXT = re.compile("(?!)")

# How R, pandas, databases, JSON and spreadsheets write an empty cell.
_MISSING = frozenset(("NA", "<NA>", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"))

_JSON_FORMS = "Give an object for each row, with the columns as its keys."

_Grid = Iterator[Record]


class MissingColumnError(InputError):
    pass


@dataclass(frozen=True)
class TableRow:
    """A row as its file has it, in trimmed text. A column that the table lacks reads as empty, as does R's `NA`.

    `others` are the cells of the columns that were not asked for, each after its heading. `files` has the bytes of
    those among them that hold a whole file, by their headings.
    """

    path: Path
    number: int
    cells: Mapping[str, str]
    header: Sequence[str] = ()
    others: Sequence[tuple[str, str]] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)

    def has_heading(self, name: str) -> bool:
        """Whether the file itself calls some column `name`."""
        return _simplify(name) in map(_simplify, self.header)

    def __getitem__(self, column: str) -> str:
        return unless_missing(self.cells.get(column, ""))

    @property
    def place(self) -> str:
        return f"{self.path}, row {self.number}"

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {clipped(cause, _LONGEST_CAUSE)}")


def unless_missing(cell: str) -> str:
    return "" if cell in _MISSING else cell


def read_table(
    path: Path,
    columns: Mapping[str, Sequence[str]],
    required: Sequence[str],
    sign: re.Pattern[str],
    *,
    others: bool = False,
) -> list[TableRow]:
    """Reads CSV, TSV, xlsx, Parquet, JSON Lines or a JSON list of objects.

    `columns` maps each wanted column to the other names that it may go by. Case, spaces and punctuation in names are
    ignored, and so are empty rows and anything above the header. Parquet's `others` are read only on request.
    `sign` is what the first required
    column's cells look like, by which a row that a stray quote has swallowed is told from a line of text.
    """
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise over_limits(path)
    closest: set[str] = set()
    with closing(_readings(path, lambda name: others or bool(match_header([name], columns)))) as readings:
        try:
            for grid in readings:
                for record in islice(grid, _HEADER_SEARCH_ROWS):
                    names = [text_of(cell) for cell in record.cells]
                    header = match_header(names, columns)
                    if set(required) <= set(header.values()):
                        _refuse_twice_named(TableRow(path, record.number, {}), header, names)
                        return list(_rows(path, grid, header, names, required[0], sign))
                    closest = max(closest, set(header.values()), key=len)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # The readers of packed formats raise errors of every kind on damaged input.
            raise InputError(f"{path} cannot be read as a table: {error}") from error
    missing = ", ".join(column for column in required if column not in closest)
    headless = "" if closest else " It seems to have no header row."
    raise MissingColumnError(
        f"{path}: found no column named {missing}.{headless} The header row needs {', '.join(required)}."
    )


def match_header(names: Sequence[str], columns: Mapping[str, Sequence[str]]) -> dict[int, str]:
    """The wanted columns, by their positions among `names`."""
    known = {_simplify(name): column for column, others in columns.items() for name in (column, *others)}
    return {at: known[key] for at, name in enumerate(names) if (key := _simplify(name)) in known}


def _refuse_twice_named(row: TableRow, header: Mapping[int, str], names: Sequence[str]) -> None:
    for column in header.values():
        if len(same := [repr(names[at]) for at in header if header[at] == column]) > 1:
            raise row.error(f"the columns {' and '.join(same)} both mean {column}. Keep one.")


def _rows(
    path: Path, grid: _Grid, header: Mapping[int, str], names: Sequence[str], key: str, sign: re.Pattern[str]
) -> Iterator[TableRow]:
    position, size = next(at for at in header if header[at] == key), 0
    for record in grid:
        texts = [text_of(cell) for cell in record.cells]
        if not any(texts) or texts == names:  # Joined files repeat the header.
            continue
        cells = {name: texts[at] if at < len(texts) else "" for at, name in header.items()}
        rest = [
            (name, unless_missing(text))
            for at, (name, text) in enumerate(zip(names, texts, strict=False))
            if at not in header
        ]
        files = {name: file_in(cell) for name, cell in zip(names, record.cells, strict=False) if file_in(cell)}
        row = TableRow(path, record.number, cells, names, rest, files)
        size += sum(map(len, texts))
        if record.number > MAX_ROWS + 1 or size > MAX_TABLE_BYTES:
            raise over_limits(path)
        if cause := record.stray_quote(len(names), position, sign):
            raise row.error(cause)
        if record.lines and any(texts[len(names) :]):
            raise row.error("it has more cells than the header. Put quotes around a cell that holds the separator.")
        yield row


def _readings(path: Path, wanted: Callable[[str], bool]) -> Generator[_Grid, None, None]:
    """The ways in which the file could be a table: one for each sheet or separator."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        yield _from_objects(list(enumerate(read_parquet(path, wanted), 1)))
    elif suffix == ".xlsx":
        yield from (starmap(Record, enumerate(rows, 1)) for rows in read_sheets(path))
    else:
        text = read_text(path)
        if suffix in (".json", ".jsonl", ".ndjson"):
            is_list = text.lstrip().startswith("[")
            objects = _json_list(path, text) if is_list else json_lines(path, text.split("\n"))
            yield _from_objects(list(objects))
        else:
            for separator in [each for each in ",;\t|" if each in text] or ",":
                yield read_records(io.StringIO(text, newline=""), separator, path)


def json_lines(path: Path, lines: Iterable[str]) -> Iterator[tuple[int, Mapping[str, object]]]:
    """Yields the object on each line, with the line's number. An empty line gives an empty object."""
    for number, line in enumerate(lines, 1):
        try:
            record = json.loads(line) if line.strip() else {}
        except json.JSONDecodeError as error:
            raise TableRow(path, number, {}).error(f"it is not JSON ({error.msg}). {_JSON_FORMS}") from error
        yield number, _require_object(path, number, record)


def _json_list(path: Path, text: str) -> Iterator[tuple[int, Mapping[str, object]]]:
    for number, record in enumerate(json.loads(text), 1):
        yield number, _require_object(path, number, record)


def _require_object(path: Path, number: int, record: object) -> Mapping[str, object]:
    if not isinstance(record, dict):
        raise TableRow(path, number, {}).error(f"it is not a JSON object. {_JSON_FORMS}")
    return record


def _from_objects(objects: Sequence[tuple[int, Mapping[str, object]]]) -> _Grid:
    names = list(dict.fromkeys(name for _, each in objects for name in each))
    yield Record(1, names)
    for number, each in objects:
        yield Record(number, [each.get(name) for name in names])


def file_in(cell: object) -> bytes:
    """Returns the file that a cell holds, as plain bytes or as Hugging Face's {bytes, path}. It is empty if none."""
    data = cell.get("bytes") if isinstance(cell, dict) else cell
    return data if isinstance(data, bytes) else b""


def text_of(cell: object) -> str:
    """Returns a cell of any type as trimmed text. A whole number has no decimals, and a file is known by its hash."""
    if isinstance(cell, dict) and cell.keys() == {"bytes", "path"}:
        cell = file_in(cell) or cell["path"]
    if isinstance(cell, bytes):
        return f"file-{sha256(cell)[:16]}"
    if cell is None or cell != cell:  # NaN is how data frames write an empty cell.
        return ""
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
    return text if text.isascii() else whole_characters(text)


def _simplify(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
