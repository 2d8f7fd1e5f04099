"""Recognises bytes that a finished shard has embedded already."""

import threading
from collections.abc import Iterable

import numpy as np
import numpy.typing as npt

from visual_explica.pictures.records import Vectors
from visual_explica.search.shards import Pass, Shard, ShardFolder


def id_prefixes(image_ids: Iterable[str]) -> npt.NDArray[np.uint64]:
    """64 bits of each, which tell hundreds of millions of pictures apart in an eighth of the memory."""
    return np.array([int(image_id[:16], 16) for image_id in image_ids], np.uint64)


class KnownVectors:
    """Looks in the shards of one pass, so that none mixes rough vectors with exact ones."""

    def __init__(self, folder: ShardFolder, first_pass: Pass) -> None:
        self._folder = folder
        self._first_pass = first_pass
        self._lock = threading.Lock()
        self._shards: list[Shard] = []
        # Sorted by their first column: id prefix, shard number, row.
        self._entries = np.empty((3, 0), np.uint64)

    def refresh(self) -> None:
        """Takes in the shards that other workers have finished."""
        with self._lock:
            seen, columns = set(self._shards), [self._entries]
            for shard in self._folder.shards():
                if shard in seen or shard.first_pass is not self._first_pass:
                    continue
                prefixes = id_prefixes(shard.metadata(["image_id"])["image_id"].to_pylist())
                rows = np.arange(len(prefixes), dtype=np.uint64)
                columns.append(np.stack([prefixes, np.full_like(rows, len(self._shards)), rows]))
                self._shards.append(shard)
            entries = np.hstack(columns)
            self._entries = np.ascontiguousarray(entries[:, np.argsort(entries[0], kind="stable")])

    def get(self, image_id: str) -> Vectors | None:
        entries, prefix = self._entries, np.uint64(int(image_id[:16], 16))
        at = int(np.searchsorted(entries[0], prefix))
        if at == entries.shape[1] or entries[0, at] != prefix:
            return None
        return np.array(self._shards[int(entries[1, at])].vectors()[int(entries[2, at])], np.float32)
