"""Reads Parquet and xlsx, which can unpack to far more than their files hold, within the limits for a table."""

import re
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

from visual_explica.core.errors import InputError

MAX_TABLE_BYTES = 500_000_000
MAX_ROWS = 1_000_000

_BATCH_BYTES = 50_000_000
# How often each tag may occur in a workbook, by its first letter: rows, cells and distinct texts.
_MAX_TAGS = {b"r": MAX_ROWS + 1, b"c": 30 * MAX_ROWS, b"s": 5 * MAX_ROWS}
_TAG = re.compile(rb"<(?:\w+:)?(?=(?:row|c|si)[\s/>])(.)")
# One more than Excel allows.
_OVERLONG_ROW = b"c" * 16_385


def over_limits(path: Path) -> InputError:
    return InputError(
        f"{path} holds more than a table may: {MAX_ROWS:,} rows, and {MAX_TABLE_BYTES // 10**6} MB unpacked."
    )


def read_parquet(path: Path, wanted: Callable[[str], bool] = lambda _: True) -> list[dict[str, Any]]:
    """The columns whose names are `wanted`. They are measured before any is kept."""
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        names, groups = list(filter(wanted, file.schema_arrow.names)), file.metadata.to_dict()["row_groups"]
        chunks = [[each for each in group["columns"] if wanted(_column_of(each, names))] for group in groups]
        sizes = [sum(each["total_uncompressed_size"] for each in group) for group in chunks]
        values = sum(each["num_values"] for group in chunks for each in group)
        if (
            sum(each["num_rows"] for each in groups) > MAX_ROWS
            or sum(sizes) > MAX_TABLE_BYTES
            or values > 50 * MAX_ROWS
        ):
            raise over_limits(path)
        # One stored value may stand in every row, so a row can be as large as its whole group.
        batches = file.iter_batches(max(1, _BATCH_BYTES // max([1, *sizes])), columns=names)
        # As text, because a batch's own size counts a dictionary's values once.
        if any(total > MAX_TABLE_BYTES for total in accumulate(len(str(batch.to_pydict())) for batch in batches)):
            raise over_limits(path)
        rows: list[dict[str, Any]] = file.read(names).to_pylist()
    return rows


def read_sheets(path: Path) -> Iterator[Iterator[Sequence[object]]]:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_TABLE_BYTES:
            raise over_limits(path)
        for part in archive.infolist():
            with archive.open(part) as stream:
                if _has_too_many_tags(stream):
                    raise over_limits(path)
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # Some programs write wrong ones.
            yield sheet.iter_rows(values_only=True)


def _column_of(chunk: Mapping[str, Any], names: Collection[str]) -> str:
    """A list's values lie below its column's name."""
    return str(
        chunk["path_in_schema"] if chunk["path_in_schema"] in names else chunk["path_in_schema"].partition(".")[0]
    )


def _has_too_many_tags(part: IO[bytes]) -> bool:
    counts, open_row = Counter[bytes](), b""
    while piece := part.read(1_000_000):
        tags = b"".join(_TAG.findall(piece))
        counts.update({tag: tags.count(tag) for tag in _MAX_TAGS})
        tags = open_row + tags.replace(b"s", b"")
        if _OVERLONG_ROW in tags or any(counts[tag] > most for tag, most in _MAX_TAGS.items()):
            return True
        open_row = tags.rpartition(b"r")[2]
    return False
