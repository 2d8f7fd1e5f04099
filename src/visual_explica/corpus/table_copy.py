"""A table's used columns on local disk, from which any ranks can be read without the rest."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from visual_explica.core.errors import InputError
from visual_explica.core.progress import bar
from visual_explica.corpus.sampling import Wanted, rank_stride

_RANK = "visual-explica rank"
# This much is sorted in memory, and becomes a file.
_FILE_BYTES = 48_000_000
_GROUP_ROWS = 2048


class TableCopy:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def exists(self) -> bool:
        return self._folder.exists()

    def write(self, batches: Iterable[pa.RecordBatch], total: int) -> None:
        """`batches` are the table in its own order. Their columns may differ."""
        unfinished = self._folder.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        start = 0
        with bar("Reading the table", total) as advance:
            for table in _joined(batches):
                ranks = np.arange(start, start + len(table)) * rank_stride(total) % max(1, total)
                ranked = table.append_column(_RANK, pa.array(ranks)).take(np.argsort(ranks))
                path = unfinished / f"{start:012}.parquet"
                pq.write_table(ranked, path, row_group_size=_GROUP_ROWS, compression="zstd", write_statistics=[_RANK])
                start += len(table)
                advance(len(table))
        unfinished.rename(self._folder)

    def read(self, wanted: Wanted) -> Iterator[tuple[list[int], pa.Table]]:
        """Some ranks and their rows at a time."""
        for path in sorted(self._folder.glob("[!.]*.parquet")):
            try:
                yield from _read_file(path, wanted)
            except (OSError, ValueError) as error:
                raise InputError(f"{path} is damaged. Delete {self._folder}, and it is made again.") from error


def _read_file(path: Path, wanted: Wanted) -> Iterator[tuple[list[int], pa.Table]]:
    with pq.ParquetFile(path) as file:
        metadata = file.metadata
        for number in range(file.num_row_groups):
            span = metadata.row_group(number).column(metadata.num_columns - 1).statistics
            if wanted[span.min : span.max + 1].any():
                group = file.read_row_group(number, use_threads=False)
                group = group.filter(wanted[group[_RANK].to_numpy()])
                yield group[_RANK].to_pylist(), group.drop_columns(_RANK)


def _joined(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        if held and (size > _FILE_BYTES or batch.schema != held[0].schema):
            yield pa.Table.from_batches(held)
            held, size = [], 0
        held.append(batch)
        size += batch.nbytes
    if held:
        yield pa.Table.from_batches(held)
