"""Exact nearest neighbours, in memory that does not grow with the corpus."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np
import numpy.typing as npt

from visual_explica.search.shards import Vectors

Positions = npt.NDArray[np.int64]
Stored = npt.NDArray[np.float16]


class Scorer(Protocol):
    def __call__(self, vectors: Stored, floors: Vectors) -> tuple[Positions, Positions, Vectors]:
        """The query, row and score of each product that is above its query's floor."""


class NumpyScorer:
    """Starts at once, which suits a small index."""

    def __init__(self, queries: Vectors) -> None:
        self._queries = queries

    def __call__(self, vectors: Stored, floors: Vectors) -> tuple[Positions, Positions, Vectors]:
        scores = self._queries @ vectors.astype(np.float32).T
        queries, rows = np.nonzero(scores > floors[:, None])
        return queries, rows, scores[queries, rows]


class TorchScorer:
    """Takes seconds to start, but widens float16 on all cores, and can use a GPU."""

    def __init__(self, queries: Vectors, device: str) -> None:
        import torch

        self._torch = torch
        self._queries = torch.tensor(queries, device=device)

    def __call__(self, vectors: Stored, floors: Vectors) -> tuple[Positions, Positions, Vectors]:
        torch, device = self._torch, self._queries.device
        scores = self._queries @ torch.from_numpy(vectors).to(device).float().T
        floor = torch.from_numpy(floors).to(device)
        # Late in a search, most queries gain nothing from a block.
        gaining = (scores.amax(dim=1) > floor).nonzero()[:, 0]
        among, rows = (scores[gaining] > floor[gaining, None]).nonzero(as_tuple=True)
        queries = gaining[among]
        return queries.cpu().numpy(), rows.cpu().numpy(), scores[queries, rows].cpu().numpy()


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
