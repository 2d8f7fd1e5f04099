"""Searches shards, streaming over them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from visual_explica.core.progress import track
from visual_explica.pictures.records import Vectors
from visual_explica.search.shards import Shard
from visual_explica.search.topk import NumpyScorer, Positions, Scorer, Stored, top_k

# Until each query has k scores to beat, every product is a contender, so the first blocks are small.
_FIRST_BLOCK_ROWS = 128
# With more rows than this, torch repays the seconds that it takes to load.
_LARGE = 400_000


@dataclass(frozen=True)
class Part:
    """A shard, and which of its rows may be found."""

    shard: Shard
    admitted: npt.NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Match:
    shard: Shard
    row: int
    score: float


def search_parts(parts: Sequence[Part], queries: Vectors, k: int, device: Callable[[], str]) -> list[list[Match]]:
    starts = np.cumsum([0, *(len(part.admitted) for part in parts)])
    is_large = starts[-1] > _LARGE
    scorer = _large_scorer(queries, device()) if is_large else NumpyScorer(queries)
    walked = track(parts, "Searching shards") if is_large else iter(parts)
    blocks = _blocks(walked, queries.shape[1], scorer.block_rows)
    positions, scores = top_k(scorer, len(queries), blocks, min(k, max(1, starts[-1])))
    owners = np.searchsorted(starts, positions, side="right") - 1
    found = zip(owners.tolist(), (positions - starts[owners]).tolist(), scores.tolist(), strict=True)
    return [
        [Match(parts[at].shard, row, score) for at, row, score in zip(*each, strict=True) if at >= 0] for each in found
    ]


def _large_scorer(queries: Vectors, device: str) -> Scorer:
    from visual_explica.search.torch_scorers import fastest_scorer

    return fastest_scorer(queries, device)


def _blocks(parts: Iterator[Part], width: int, most_rows: int) -> Iterator[tuple[Positions, Stored]]:
    start, size = 0, _FIRST_BLOCK_ROWS
    for part in parts:
        vectors, rows = part.shard.vectors(), np.flatnonzero(part.admitted)
        if vectors.shape[1] != width:
            raise part.shard.refusal(f"comes from another model: it has {vectors.shape[1]} dimensions, not {width}")
        while len(rows):
            block, rows = rows[:size], rows[size:]
            is_gapless = block[-1] - block[0] == len(block) - 1  # A slice needs no copy.
            yield start + block, np.asarray(vectors[block[0] : block[-1] + 1] if is_gapless else vectors[block])
            size = min(2 * size, most_rows)
        start += len(vectors)
