"""Searches a model's shards."""

from collections.abc import Container, Iterator
from dataclasses import dataclass

import numpy as np

from visual_explica.search.shards import ModelIdentity, ShardFolder, Vectors
from visual_explica.search.topk import Positions, top_k

_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Hit:
    image_id: str
    score: float
    position: int


class Index:
    """Shards only grow. Pictures that have left the corpus, or whose license is no longer allowed, are masked out."""

    def __init__(self, folder: ShardFolder, identity: ModelIdentity) -> None:
        shards = [shard.read(identity) for shard in folder.shards()]
        self.image_ids = [image_id for image_ids, _ in shards for image_id in image_ids]
        self._vectors = [vectors for _, vectors in shards]
        self._starts = np.cumsum([0, *(len(vectors) for vectors in self._vectors)])

    def search(self, queries: Vectors, k: int, among: Container[str]) -> list[list[Hit]]:
        positions, scores = top_k(queries, self._blocks(among), k)
        return [
            [Hit(self.image_ids[position], score, position) for position, score in zip(*row, strict=True)]
            for row in zip(positions.tolist(), scores.tolist(), strict=True)
        ]

    def vector(self, hit: Hit) -> Vectors:
        shard = int(np.searchsorted(self._starts, hit.position, side="right")) - 1
        return np.asarray(self._vectors[shard][hit.position - self._starts[shard]], np.float32)

    def _blocks(self, among: Container[str]) -> Iterator[tuple[Positions, Vectors]]:
        for start, vectors in zip(self._starts, self._vectors, strict=False):
            rows = np.flatnonzero([image_id in among for image_id in self.image_ids[start : start + len(vectors)]])
            for first in range(0, len(rows), _BLOCK_ROWS):
                block = rows[first : first + _BLOCK_ROWS]
                yield start + block, np.asarray(vectors[block], np.float32)
