"""Every image id and URL that the corpora know, sorted on disk, so that memory does not grow with their number."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from visual_explica.corpus.claims import Keys, license_key

NONE = -1
"""The position of a claim that no shard's row makes, and the license of a row that claims none."""

Entries = npt.NDArray[np.void]
_ENTRY = np.dtype([("key", np.uint64), ("position", np.int64), ("license", np.int32), ("is_id", np.bool_)])
_SCHEMA = pa.schema([("key", pa.uint64()), ("position", pa.int64()), ("license", pa.int32()), ("is_id", pa.bool_())])
# Keys are hashes, so their first bits divide them evenly.
_BUCKET_BITS = 7
_SHIFT = 64 - _BUCKET_BITS
_HELD_ENTRIES = 300_000


def entries(keys: Keys, positions: npt.ArrayLike, licenses: npt.ArrayLike, *, is_id: bool = False) -> Entries:
    made = np.empty(len(keys), _ENTRY)
    made["key"], made["position"], made["license"], made["is_id"] = keys, positions, licenses, is_id
    return np.compress(keys != 0, made)


def write_key_table(path: Path, unsorted: Iterable[Entries]) -> None:
    buckets = [path.with_suffix(f".{number}") for number in range(2**_BUCKET_BITS)]
    for held in _gathered(unsorted):
        numbers = (held["key"] >> _SHIFT).astype(np.uint8)
        pieces = np.split(held[np.argsort(numbers, kind="stable")], np.bincount(numbers).cumsum())
        for bucket, piece in zip(buckets, pieces, strict=False):
            with bucket.open("ab") as file:
                piece.tofile(file)
    with pa.ipc.new_file(path, _SCHEMA) as writer:
        for bucket in buckets:
            held = np.fromfile(bucket, _ENTRY) if bucket.exists() else np.empty(0, _ENTRY)
            held = held[np.lexsort((held["position"], held["key"]))]
            writer.write_batch(pa.record_batch([held[name].copy() for name in _SCHEMA.names], _SCHEMA))
            bucket.unlink(missing_ok=True)


def _gathered(unsorted: Iterable[Entries]) -> Iterator[Entries]:
    held, count = [np.empty(0, _ENTRY)], 0
    for each in unsorted:
        held.append(each)
        if (count := count + len(each)) > _HELD_ENTRIES:
            yield np.concatenate(held)
            held, count = [np.empty(0, _ENTRY)], 0
    yield np.concatenate(held)


def read_buckets(path: Path) -> Iterator[dict[str, npt.NDArray[Any]]]:
    """Each one's columns, by key and then by position."""
    with pa.OSFile(str(path)) as file:
        reader = pa.ipc.open_file(file)
        for batch in map(reader.get_batch, range(reader.num_record_batches)):
            yield {name: batch[name].to_numpy(zero_copy_only=False) for name in _SCHEMA.names}


class KeyTable:
    def __init__(self, path: Path) -> None:
        reader = pa.ipc.open_file(pa.memory_map(str(path)))
        self._buckets = list(map(reader.get_batch, range(reader.num_record_batches)))

    def positions(self, low: int, high: int) -> list[int]:
        """Of the rows whose image ids start with a key in this range."""
        return [each["position"] for each in self._between(low, high) if each["is_id"]]

    def disputes(self, key: int, code: str) -> bool:
        """Whether anything claims another license for it."""
        return any(each["license"] not in (NONE, license_key(code)) for each in self._between(key, key))

    def _between(self, low: int, high: int) -> Iterator[dict[str, Any]]:
        for bucket in self._buckets[low >> _SHIFT : (high >> _SHIFT) + 1]:
            keys = bucket["key"].to_numpy()
            start, end = np.searchsorted(keys, np.uint64(low), "left"), np.searchsorted(keys, np.uint64(high), "right")
            yield from bucket[start:end].to_pylist()
