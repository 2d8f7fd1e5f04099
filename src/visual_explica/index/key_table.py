"""Every image id and URL that the corpora know, sorted on disk, so that memory does not grow with their number.

An entry has four fields:
    key: The first 64 bits of an image id, or a 64-bit hash of a URL.
    position: The number of the row that has this key, counted through all shards.
    license: The key of the license that is claimed for it.
    is_id: Whether the key is the image id of a shard's row.

The table is an Arrow file with one record batch for each bucket. A bucket has the keys with the same first bits.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from visual_explica.corpus.claims import Keys, license_key

NO_POSITION = -1
"""The position of a claim that no shard's row makes."""
NO_LICENSE = -1
"""The license of a row that claims none."""

Entries = npt.NDArray[np.void]
Bucket = dict[str, npt.NDArray[Any]]
"""The entries of one bucket, as a column for each field."""

_ENTRY = np.dtype([("key", np.uint64), ("position", np.int64), ("license", np.int32), ("is_id", np.bool_)])
_SCHEMA = pa.schema([("key", pa.uint64()), ("position", pa.int64()), ("license", pa.int32()), ("is_id", pa.bool_())])
# Keys are hashes, so their first bits divide them evenly.
_BUCKET_BITS = 7
_BUCKET_SHIFT = 64 - _BUCKET_BITS
# About this many entries are held in memory before they go to their buckets' files.
_HELD_ENTRIES = 300_000


def entries(keys: Keys, positions: npt.ArrayLike, licenses: npt.ArrayLike, *, is_id: bool = False) -> Entries:
    """Returns an entry for each key that is not 0. `positions` and `licenses` may each be one value for all."""
    records = np.empty(len(keys), _ENTRY)
    records["key"] = keys
    records["position"] = positions
    records["license"] = licenses
    records["is_id"] = is_id
    return np.compress(keys != 0, records)


def write_key_table(path: Path, unsorted: Iterable[Entries]) -> None:
    """Writes the entries to `path`, sorted by key and then by position.

    They first go to a temporary file for each bucket, so that only one bucket at a time is sorted in memory.
    """
    bucket_files = [path.with_suffix(f".{number}") for number in range(2**_BUCKET_BITS)]
    for chunk in _in_large_chunks(unsorted):
        _append_to_buckets(chunk, bucket_files)
    with pa.ipc.new_file(path, _SCHEMA) as writer:
        for bucket_file in bucket_files:
            writer.write_batch(_sorted_bucket(bucket_file))
            bucket_file.unlink(missing_ok=True)


def _in_large_chunks(pieces: Iterable[Entries]) -> Iterator[Entries]:
    """Joins small pieces into chunks of a little over `_HELD_ENTRIES`. The last chunk may be empty."""
    held = [np.empty(0, _ENTRY)]
    count = 0
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        if count > _HELD_ENTRIES:
            yield np.concatenate(held)
            held = [np.empty(0, _ENTRY)]
            count = 0
    yield np.concatenate(held)


def _append_to_buckets(chunk: Entries, bucket_files: list[Path]) -> None:
    bucket_numbers = (chunk["key"] >> _BUCKET_SHIFT).astype(np.uint8)
    by_bucket = chunk[np.argsort(bucket_numbers, kind="stable")]
    bucket_ends = np.bincount(bucket_numbers).cumsum()
    # The lengths differ: there is a piece for each bucket up to the highest in this chunk, and then an empty one.
    for bucket_file, piece in zip(bucket_files, np.split(by_bucket, bucket_ends), strict=False):
        with bucket_file.open("ab") as file:
            piece.tofile(file)


def _sorted_bucket(bucket_file: Path) -> pa.RecordBatch:
    records = np.fromfile(bucket_file, _ENTRY) if bucket_file.exists() else np.empty(0, _ENTRY)
    records = records[np.lexsort((records["position"], records["key"]))]
    return pa.record_batch([records[name].copy() for name in _SCHEMA.names], _SCHEMA)


def read_buckets(path: Path) -> Iterator[Bucket]:
    """Yields one bucket at a time, with its entries sorted by key and then by position."""
    with pa.OSFile(str(path)) as file:
        reader = pa.ipc.open_file(file)
        for number in range(reader.num_record_batches):
            batch = reader.get_batch(number)
            yield {name: batch[name].to_numpy(zero_copy_only=False) for name in _SCHEMA.names}


class KeyTable:
    """Looks up keys in a table that `write_key_table` wrote. The file is mapped, and not read into memory."""

    def __init__(self, path: Path) -> None:
        reader = pa.ipc.open_file(pa.memory_map(str(path)))
        self._buckets = [reader.get_batch(number) for number in range(reader.num_record_batches)]

    def positions(self, low: int, high: int) -> list[int]:
        """Returns the positions of the rows whose image ids have a key from `low` to `high`, both included."""
        return [entry["position"] for entry in self._entries_between(low, high) if entry["is_id"]]

    def disputes(self, key: int, code: str) -> bool:
        """Says whether anything claims another license than `code` for this key."""
        agreeing = (NO_LICENSE, license_key(code))
        return any(entry["license"] not in agreeing for entry in self._entries_between(key, key))

    def _entries_between(self, low: int, high: int) -> Iterator[dict[str, Any]]:
        first_bucket = low >> _BUCKET_SHIFT
        last_bucket = high >> _BUCKET_SHIFT
        for bucket in self._buckets[first_bucket : last_bucket + 1]:
            keys = bucket["key"].to_numpy()
            start = np.searchsorted(keys, np.uint64(low), "left")
            end = np.searchsorted(keys, np.uint64(high), "right")
            yield from bucket[start:end].to_pylist()
