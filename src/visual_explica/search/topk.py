"""Exact nearest neighbours, in memory that does not grow with the corpus."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np
import numpy.typing as npt

from visual_explica.core.threads import CORES, in_parallel
from visual_explica.pictures.records import Vectors

Positions = npt.NDArray[np.int64]
Stored = npt.NDArray[np.float16]
Contenders = tuple[Positions, Positions, Vectors]


class Scorer(Protocol):
    block_rows: int  # How many it scores fastest at once.

    def __call__(self, vectors: Stored, floors: Vectors) -> Contenders:
        """The query, row and score of each product that is above its query's floor."""


class NumpyScorer:
    """Starts at once, where torch takes seconds to load."""

    block_rows = 4096

    def __init__(self, queries: Vectors) -> None:
        self._queries = queries
        self._block: Vectors = np.empty(0, np.float32)
        self._scores: Vectors = np.empty(0, np.float32)

    def __call__(self, vectors: Stored, floors: Vectors) -> Contenders:
        if len(vectors) > len(self._block):  # Fresh memory for each block would be slow.
            self._block = np.empty(vectors.shape, np.float32)
            self._scores = np.empty((len(floors), len(vectors)), np.float32)
        block, scores = self._block[: len(vectors)], self._scores[:, : len(vectors)]
        parts = zip(np.array_split(block, CORES), np.array_split(vectors, CORES), strict=True)
        in_parallel(lambda part: np.copyto(*part), parts)
        np.matmul(self._queries, block.T, out=scores)
        # Late in a search, most queries gain nothing from a block. A not-a-number is no evidence of that.
        gaining = np.flatnonzero(~(scores.max(axis=1) <= floors))
        among, rows = np.nonzero(scores[gaining] > floors[gaining, None])
        return gaining[among], rows, scores[gaining[among], rows]


def top_k(scorer: Scorer, count: int, blocks: Iterable[tuple[Positions, Stored]], k: int) -> tuple[Positions, Vectors]:
    """The k best positions and scores for each of `count` queries, best first, padded with -1 and minus infinity.

    Of equal scores, the lower position wins.
    """
    positions, scores = np.full((count, k), -1, np.int64), np.full((count, k), -np.inf, np.float32)
    for block_positions, vectors in blocks:
        queries, rows, found = scorer(vectors, scores[:, -1].copy())
        gaining = np.unique(queries)
        owners = np.concatenate([np.repeat(gaining, k), queries])
        merged_scores = np.concatenate([scores[gaining].ravel(), found])
        merged_positions = np.concatenate([positions[gaining].ravel(), block_positions[rows]])
        order = np.lexsort((-merged_scores, owners))
        best = order[np.searchsorted(owners[order], gaining)[:, None] + np.arange(k)]
        positions[gaining], scores[gaining] = merged_positions[best], merged_scores[best]
    return positions, scores
