"""Exact top 10 for 786 queries over 768-dimensional shards, against the matrix rate and FAISS's flat search."""

import os
import threading
import time
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import torch

from benchmarks.peers import run_peer
from benchmarks.shared import ROUNDS, figure, scratch, seconds
from visual_explica.search.nearest import Part, search_parts
from visual_explica.search.shards import Shard

QUERIES, WIDTH, SHARD_ROWS = 786, 768, 100_000
ROWS = 5_000_000

# FAISS gets its vectors ready in float32, shard by shard, and only its search is timed.
_FAISS = """
import sys, time, faiss, numpy as np
from pathlib import Path
queries, took = np.load(sys.argv[1] + "/queries.npy"), 0
best = faiss.ResultHeap(len(queries), 10, keep_max=True)
for number, file in enumerate(sorted(Path(sys.argv[1]).glob("img_emb/*"))):
    index = faiss.IndexFlatIP(queries.shape[1])
    index.add(np.load(file).astype("float32"))
    start = time.perf_counter()
    scores, rows = index.search(queries, 10)
    took += time.perf_counter() - start
    best.add_result(scores, rows + number * index.ntotal)
best.finalize()
np.save(sys.argv[1] + "/faiss.npy", best.I)
print(took)
"""


def unit_vectors(count: int) -> torch.Tensor:
    return torch.nn.functional.normalize(torch.randn(count, WIDTH), dim=1)


def _matrix_rate() -> float:
    """Operations a second, from the faster of numpy and torch."""
    a, b = torch.randn(3072, 3072), torch.randn(3072, 3072)
    products = (lambda: a @ b, lambda: a.numpy() @ b.numpy())
    return 2 * 3072**3 / min(seconds(product) for product in products for _ in range(4))


def _search(parts: list[Part], queries: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The positions found, the seconds taken, and the most memory allocated, in MB. Mapped files do not count."""
    peak, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            memory = psutil.Process().memory_info()
            peak[0] = max(peak[0], memory.rss - memory.shared)

    threading.Thread(target=watch).start()
    start = time.perf_counter()
    matches = search_parts(parts, queries, 10, lambda: "cpu")
    took = time.perf_counter() - start
    done.set()
    return np.array([[int(m.shard.name) * SHARD_ROWS + m.row for m in each] for each in matches]), took, peak[0] / 2**20


def _share(rows: int, took: float, rate: float) -> str:
    return f"{took:.1f} s, {2 * QUERIES * WIDTH * rows / took / rate:.0%} of {rate / 1e9:.0f} GFLOP/s"


def write_shards(folder: Path) -> list[Part]:
    (folder / "img_emb").mkdir()
    shards = [Shard(folder, f"{number:04}", None) for number in range(ROWS // SHARD_ROWS)]
    for shard in shards:
        np.save(shard.vectors_file, unit_vectors(SHARD_ROWS).half().numpy())
    os.sync()
    return [Part(shard, np.ones(SHARD_ROWS, bool)) for shard in shards]


def main() -> None:
    torch.manual_seed(0)
    with scratch() as folder:
        parts, queries = write_shards(folder), unit_vectors(QUERIES).numpy()
        np.save(folder / "queries.npy", queries)
        figure("Memory at 500,000 vectors", f"{_search(parts[:5], queries)[2]:.0f} MB")
        without = {**torch.cpu.get_capabilities(), "avx512_vnni": False}
        for _ in range(ROUNDS):
            with mock.patch("torch.cpu.get_capabilities", return_value=without):
                rate, took = _matrix_rate(), _search(parts[:10], queries)[1]
            figure("1,000,000 vectors, with VNNI's path turned off", _share(10 * SHARD_ROWS, took, rate))
        for _ in range(ROUNDS):
            rate = _matrix_rate()
            found, took, memory = _search(parts, queries)
            faiss = float(run_peer("python", "-c", _FAISS, folder))
            same = (np.sort(found) == np.sort(np.load(folder / "faiss.npy"))).all(axis=1).sum()
            figure(
                f"{ROWS:,} vectors",
                f"{_share(ROWS, took, rate)}, {memory:.0f} MB; FAISS {faiss:.1f} s; same top 10 for {same}/{QUERIES}",
            )
