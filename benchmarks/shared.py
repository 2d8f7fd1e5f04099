"""Where the benchmarks find their data and keep their work, and how they print."""

import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from visual_explica.core.cache import Cache
from visual_explica.core.environment import user_cache
from visual_explica.core.progress import track
from visual_explica.core.settings import CLIP, CLIP_WEIGHTS, EncoderConfig
from visual_explica.search.embedder import Embedder

DATA = Path(os.environ.get("VISUAL_EXPLICA_TEST_DATA", "../shared/data")).resolve()
SCRATCH = user_cache() / "benchmarks"
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "3"))
OPENAI_CLIP = EncoderConfig(backend="open_clip", model=CLIP, pretrained=CLIP_WEIGHTS)


def figure(name: str, value: str, *details: str) -> None:
    print(f"{name}: {value}", *details, sep="\n    ", flush=True)


def photo_embeddings(
    files: Sequence[Path], cache: Cache, config: EncoderConfig | None = None
) -> tuple[Embedder, np.ndarray]:
    """Returns the encoder, which is the default one unless another is given, and its vector for each file."""
    embedder = Embedder(config or EncoderConfig(), SCRATCH / "index", cache)
    by_id = {cache.file_sha256(file): file for file in files}
    ids = list(by_id)
    vectors = {}
    for start in track(range(0, len(ids), 16), "Embedding (batches)"):
        vectors |= embedder.embed_pictures(ids[start : start + 16], lambda image_id: by_id[image_id].read_bytes())
    return embedder, np.stack([vectors[cache.file_sha256(file)] for file in files])


def captioned_photos() -> list[dict[str, str]]:
    with (DATA / "photos/metadata.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def recall(queries: np.ndarray, photos: np.ndarray, wanted: np.ndarray) -> str:
    scores = queries @ photos.T
    ranks = (scores > scores[np.arange(len(wanted)), wanted, None]).sum(axis=1)
    return f"R@1 {np.mean(ranks < 1):.3f}, R@10 {np.mean(ranks < 10):.3f}"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turn(*works: Callable[[], object], rounds: int = ROUNDS) -> np.ndarray:
    """Each one's seconds in each round. Taking turns spreads the machine's slow spells over them all."""
    return np.array([[seconds(work) for work in works] for _ in range(rounds)]).T


def spread(rounds: np.ndarray) -> str:
    """Returns the median of the rounds, and their range."""
    return f"{np.median(rounds):.2f} ({rounds.min():.2f} to {rounds.max():.2f})"


def side_by_side(ours: Mapping[str, Callable[[], object]], peer: str, theirs: Callable[[], object]) -> None:
    """Runs each of our ways and the peer in turn, BENCH_ROUNDS times, and prints how many times as fast we were."""
    *all_ours, their_times = in_turn(*ours.values(), theirs)
    for name, our_times in zip(ours, all_ours, strict=True):
        ratios = their_times / our_times
        medians = f"{np.median(our_times):.1f} s against {np.median(their_times):.1f} s"
        figure(f"{name}, against {peer}", f"{spread(ratios)} times as fast; {medians}")


def command(*arguments: object) -> tuple[str, float]:
    """Runs visual-explica. Returns what it printed, and its peak memory in MB."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        process = subprocess.Popen(
            [sys.executable, "-m", "visual_explica.cli", *map(str, arguments)], stdout=out, stderr=err
        )
        _, failed, usage = os.wait4(process.pid, 0)
        out.seek(0), err.seek(0)
        if failed:
            raise RuntimeError(err.read())
        return out.read(), usage.ru_maxrss / 1024


@contextmanager
def scratch() -> Iterator[Path]:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        yield Path(folder)
