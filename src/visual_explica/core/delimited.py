"""Reads CSV and its kin, and notices a stray quote, which would move cells to another row or column."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from visual_explica.core.errors import InputError
from visual_explica.core.files import write_atomically

# Web pages' captions can be long, and a quote left open should still be met before memory runs out.
csv.field_size_limit(10_000_000)

_ADVICE = 'Remove it, or write it as two quotes ("") inside a quoted cell.'


@dataclass(frozen=True)
class Record:
    """`number` is that of the first of its `lines`."""

    number: int
    cells: Sequence[Any]
    lines: Sequence[str] = ()
    separator: str = ","

    def stray_quote(self, width: int, position: int, sign: re.Pattern[str]) -> str | None:
        """What is wrong, if anything. The table has `width` columns, and `sign` fits the cells at `position`."""
        if len(self.lines) == 1 and len(self.cells) < width == _count_cells(self.lines[0], self.separator):
            return f"a quote joins cells that belong to different columns. {_ADVICE}"
        if len(self.lines) <= 1:
            return None

        def is_row(line: str) -> bool:
            readings = line.split(self.separator), next(_reader([line], self.separator), [])
            return any(len(cells) >= width and sign.fullmatch(cells[position].strip().strip('"')) for cells in readings)

        with suppress(csv.Error):
            list(_reader(self.lines, self.separator, strict=True))
            if sum(map(is_row, self.lines)) < 2 and not any(map(sign.fullmatch, self._swallowed(position))):
                return None
        return f"a quote is opened and never closed in that row, and takes in the rows below. {_ADVICE}"

    def _swallowed(self, position: int) -> Iterator[str]:
        """What would be the cell at `position` if the lines within quotes were rows, however short or shifted."""
        for column, cell in enumerate(self.cells):
            first, *others = lines = cell.splitlines() or [""]
            rows = [self.separator * column + first] if len(lines) > 1 and column <= position else []
            for row in (*rows, *others):
                followed = [each.strip() for each in row.split(self.separator)[:-1]]
                yield from followed[position:] if position else followed[:1]


def read_records(lines: Iterable[str], separator: str, origin: object) -> Iterator[Record]:
    taken: list[str] = []

    def noting() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    number = 1
    try:
        for cells in _reader(noting(), separator):
            yield Record(number, cells, tuple(taken), separator)
            number += len(taken)
            taken.clear()
    except csv.Error as error:
        raise InputError(f"{origin}, row {number}: {error}. Is a quote left open?") from error


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _count_cells(line: str, separator: str) -> int:
    """As if it had no quotes. A separator before a space is part of a text, unless all are written so."""
    return 1 + (line.count(separator) - line.count(f"{separator} ") or line.count(separator))


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    write_atomically(path, text.getvalue())
