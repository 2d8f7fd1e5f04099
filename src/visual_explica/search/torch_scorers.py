"""Scorers for a large index. torch takes seconds to load, but can use a GPU or multiply in int8."""

import torch
from torch import Tensor

from visual_explica.pictures.records import Vectors
from visual_explica.search.topk import Contenders, NumpyScorer, Scorer, Stored

_INT8_MAX = 127
# With fewer queries, rounding a block costs more than the cheaper product saves.
_MIN_INT8_QUERIES = 128
# Scoring a larger share of the products one by one is slower than the whole matrix in float32.
_MAX_RESCORED_SHARE = 0.005
# Room for float32's own rounding, as a share of the error bound and as a score.
_SLACK, _EPSILON = 1.01, 1e-6


def fastest_scorer(queries: Vectors, device: str) -> Scorer:
    """Without VNNI, torch multiplies int8 in a plain loop. Its float32 leaves AVX-512 unused on AMD's processors."""
    if device != "cpu":
        return Float32Scorer(queries, device)
    processor = torch.cpu.get_capabilities()
    if processor.get("avx512_vnni") and len(queries) >= _MIN_INT8_QUERIES:
        return Int8Scorer(queries)
    if processor.get("avx2") and not (processor.get("avx512_f") and "AMD" in processor.get("cpu_name", "")):
        return Float32Scorer(queries, device)
    return NumpyScorer(queries)


class Float32Scorer:
    """Both scorers write over the same buffers for each block, because fresh memory is slow."""

    def __init__(self, queries: Vectors, device: str) -> None:
        self.block_rows = 1024 if device == "cpu" else 4096
        self._queries = torch.tensor(queries, device=device)
        self._block, self._scores = self._queries.new_empty(0), self._queries.new_empty(0)

    def __call__(self, vectors: Stored, floors: Vectors) -> Contenders:
        block = _fill(self._block, torch.from_numpy(vectors))
        scores = torch.mm(self._queries, block.T, out=self._scores.resize_(0))
        queries, rows = _above(scores, torch.from_numpy(floors).to(scores.device))
        return queries.cpu().numpy(), rows.cpu().numpy(), scores[queries, rows].cpu().numpy()


class Int8Scorer:
    """Multiplies in int8, and scores again in float32 whatever rounding could have kept under the floor.

    The bound on the rounding error holds for any finite input, so the result is exact.
    """

    block_rows = 4096

    def __init__(self, queries: Vectors) -> None:
        self._queries = torch.tensor(queries)
        self._in_full = Float32Scorer(queries, "cpu")
        self._block, self._levels, self._products = (
            torch.empty(0, dtype=kind) for kind in (torch.float32, torch.int8, torch.int32)
        )

    def __call__(self, vectors: Stored, floors: Vectors) -> Contenders:
        stored, floor = torch.from_numpy(vectors), torch.from_numpy(floors)
        products, needed = self._estimate(_fill(self._block, stored), floor)
        if not needed.isfinite().all():
            return self._in_full(vectors, floors)
        queries, rows = _above(products, needed.clamp(-(2**30), 2**30).floor().int())
        if len(rows) > _MAX_RESCORED_SHARE * products.numel():
            return self._in_full(vectors, floors)
        scores = torch.linalg.vecdot(self._queries[queries], stored[rows].float())
        kept = scores > floor[queries]
        return queries[kept].numpy(), rows[kept].numpy(), scores[kept].numpy()

    def _estimate(self, block: Tensor, floor: Tensor) -> tuple[Tensor, Tensor]:
        """The rounded products, and for each query the value that one must exceed to stand a chance."""
        # Embeddings have a few dimensions far from zero, so each dimension gets its own centre and step.
        low, high = block.amin(dim=0), block.amax(dim=0)
        centre, steps = (high + low) / 2, _step((high - low) / 2)
        levels = block.sub_(centre).div_(steps).round_()

        weights = self._queries * steps
        unit = _step(weights.abs().amax(dim=1))
        rounded = weights.div_(unit[:, None]).round()

        # A level is off by at most a half, and Cauchy-Schwarz bounds what the weights' own rounding adds.
        error = weights.abs().sum(dim=1) / 2 + (weights - rounded).norm(dim=1) * levels.norm(dim=1).max()
        products = self._products.resize_(len(floor), len(block))
        torch._int_mm(rounded.to(torch.int8), _fill(self._levels, levels).T, out=products)
        return products, (floor - self._queries @ centre - _EPSILON) / unit - _SLACK * error


def _fill(buffer: Tensor, values: Tensor) -> Tensor:
    return buffer.resize_(values.shape).copy_(values)


def _step(largest: Tensor) -> Tensor:
    return (largest / _INT8_MAX).clamp(min=1e-12)


def _above(scores: Tensor, floor: Tensor) -> tuple[Tensor, Tensor]:
    """Late in a search, most queries gain nothing from a block. clip-retrieval can write rows of not-a-numbers."""
    gaining = (~(scores.amax(dim=1) <= floor)).nonzero()[:, 0]
    among, rows = (scores[gaining] > floor[gaining, None]).nonzero(as_tuple=True)
    return gaining[among], rows
