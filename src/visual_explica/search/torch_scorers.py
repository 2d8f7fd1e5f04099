"""Scorers for a large index. torch takes seconds to load, but widens float16 on all cores and can use a GPU."""

import torch
from torch import Tensor

from visual_explica.search.shards import Vectors
from visual_explica.search.topk import Contenders, Scorer, Stored

_INT8_MAX = 127
# With fewer queries, rounding a block costs more than the cheaper product saves.
_MIN_INT8_QUERIES = 128
# Scoring a larger share of the products one by one is slower than the whole matrix in float32.
_MAX_RESCORED_SHARE = 0.005
# Room for float32's own rounding, as a share of the error bound and as a score.
_SLACK, _EPSILON = 1.01, 1e-6


def fastest_scorer(queries: Vectors, device: str) -> Scorer:
    """Without VNNI, torch multiplies int8 in a plain loop."""
    has_vnni = device == "cpu" and torch.cpu.get_capabilities().get("avx512_vnni")
    return Int8Scorer(queries) if has_vnni and len(queries) >= _MIN_INT8_QUERIES else Float32Scorer(queries, device)


class Float32Scorer:
    def __init__(self, queries: Vectors, device: str) -> None:
        self._queries = torch.tensor(queries, device=device)

    def __call__(self, vectors: Stored, floors: Vectors) -> Contenders:
        device = self._queries.device
        scores = self._queries @ _widened(torch.from_numpy(vectors).to(device)).T
        queries, rows = _above(scores, torch.from_numpy(floors).to(device))
        return queries.cpu().numpy(), rows.cpu().numpy(), scores[queries, rows].cpu().numpy()


class Int8Scorer:
    """Multiplies in int8, and scores again in float32 whatever rounding could have kept under the floor.

    The bound on the rounding error holds for any input, so the result is exact.
    """

    def __init__(self, queries: Vectors) -> None:
        self._queries = torch.tensor(queries)
        self._in_full = Float32Scorer(queries, "cpu")

    def __call__(self, vectors: Stored, floors: Vectors) -> Contenders:
        block, floor = _widened(torch.from_numpy(vectors)), torch.from_numpy(floors)
        queries, rows = _above(*self._estimate(block, floor))
        if len(rows) > _MAX_RESCORED_SHARE * len(block) * len(floor):
            return self._in_full(vectors, floors)
        scores = torch.linalg.vecdot(self._queries[queries], block[rows])
        kept = scores > floor[queries]
        return queries[kept].numpy(), rows[kept].numpy(), scores[kept].numpy()

    def _estimate(self, block: Tensor, floor: Tensor) -> tuple[Tensor, Tensor]:
        """The rounded products, and for each query the value that one must exceed to stand a chance."""
        # Embeddings have a few dimensions far from zero, so each dimension gets its own centre and step.
        low, high = block.amin(dim=0), block.amax(dim=0)
        centre, steps = (high + low) / 2, _step((high - low) / 2)
        levels = (block - centre).div_(steps).round_()

        weights = self._queries * steps
        unit = _step(weights.abs().amax(dim=1))
        weights /= unit[:, None]
        rounded = weights.round()

        # A level is off by at most a half, and Cauchy-Schwarz bounds what the weights' own rounding adds.
        error = weights.abs().sum(dim=1) / 2 + (weights - rounded).norm(dim=1) * levels.norm(dim=1).max()
        products = torch._int_mm(rounded.to(torch.int8), levels.to(torch.int8).T)
        return products, (floor - self._queries @ centre - _EPSILON) / unit - _SLACK * error


def _widened(block: Tensor) -> Tensor:
    """clip-retrieval can write a row of not-a-numbers, which would otherwise hide every other row of its block."""
    return block.float().nan_to_num_(0, 0, 0)


def _step(largest: Tensor) -> Tensor:
    return (largest / _INT8_MAX).clamp(min=1e-12)


def _above(scores: Tensor, floor: Tensor) -> tuple[Tensor, Tensor]:
    """Late in a search, most queries gain nothing from a block."""
    gaining = (scores.amax(dim=1) > floor).nonzero()[:, 0]
    among, rows = (scores[gaining] > floor[gaining, None]).nonzero(as_tuple=True)
    return gaining[among], rows
