"""Orders a table's rows so that any first part of them is spread over all of it, and deals them out in shards."""

import math
import pickle
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import numpy.typing as npt

from visual_explica.pictures.records import Listing

Rows = dict[int, Listing]
"""By rank."""
Wanted = npt.NDArray[np.bool_]
"""For each rank of a table."""


def rank_stride(total: int) -> int:
    """Row n has rank n * stride % total. The golden ratio spreads low ranks most evenly, and no two rows share one.

    Stored outcomes go by rank, so this must never change.
    """
    stride = max(1, round(total * (math.sqrt(5) - 1) / 2))
    while math.gcd(stride, total) != 1:
        stride += 1
    return stride


def deal(rows: Iterable[tuple[bool, int, Listing]], size: int, scratch: Path) -> Iterator[Rows]:
    """In the order of their ranks, `size` at a time. Each comes with whether it is to wait for all that do not.

    Tables come sorted by site, so this also gives each shard many hosts. The rows are sorted on disk, in `scratch`.
    """
    ranked = ((waits, rank, pickle.dumps(row)) for waits, rank, row in rows)
    with tempfile.TemporaryDirectory(dir=scratch) as folder, closing(sqlite3.connect(f"{folder}/rows")) as spool:
        spool.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        spool.execute("CREATE TABLE rows (waits, rank, row)")
        spool.executemany("INSERT INTO rows VALUES (?, ?, ?)", ranked)
        spool.execute("CREATE INDEX by_rank ON rows (waits, rank)")
        ordered = spool.execute("SELECT rank, row FROM rows ORDER BY waits, rank")
        while batch := ordered.fetchmany(size):
            yield {rank: pickle.loads(row) for rank, row in batch}
