"""Exact nearest neighbours, in memory that does not grow with the corpus."""

from collections.abc import Iterable

import numpy as np
import numpy.typing as npt

from visual_explica.search.shards import Vectors

Positions = npt.NDArray[np.int64]


def top_k(queries: Vectors, blocks: Iterable[tuple[Positions, Vectors]], k: int) -> tuple[Positions, Vectors]:
    """Each query's k best positions and their scores, best first. Of equal scores, the earlier block row wins."""
    positions = np.empty((len(queries), 0), np.int64)
    scores = np.empty((len(queries), 0), np.float32)
    for block_positions, vectors in blocks:
        block_scores = queries @ vectors.T
        # Once k are held, few of a block's scores beat the last of them, and only those queries need a merge.
        full = scores.shape[1] == k
        rows = np.flatnonzero((block_scores > scores[:, -1:]).any(axis=1)) if full else np.arange(len(queries))
        merged_scores = np.hstack([scores[rows], block_scores[rows]])
        merged_positions = np.hstack([positions[rows], np.broadcast_to(block_positions, block_scores[rows].shape)])
        order = np.argsort(-merged_scores, axis=1, kind="stable")[:, :k]
        best = np.take_along_axis(merged_positions, order, 1), np.take_along_axis(merged_scores, order, 1)
        if full:
            positions[rows], scores[rows] = best
        else:
            positions, scores = best
    return positions, scores
