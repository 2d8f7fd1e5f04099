"""Indexing a URL table with CLIP's first pass and exactly, projected to 786 screened lists from all of Fondant.

Each side indexes a small and a larger table. The difference leaves out what a command costs to start and to end.
"""

import json
import math
import resource
import time
from pathlib import Path
from uuid import uuid4

import numpy as np

from benchmarks.fondant_web import fondant_web, write_table
from benchmarks.shared import DATA, ROUNDS, command, figure, scratch, spread
from visual_explica.core.threads import CORES
from visual_explica.index.second_pass import second_pass_depth
from visual_explica.search.shards import Pass

_FONDANT_ROWS = 25_000_000
_SIZES = (2000, 12_000)
_SENTENCES = 786
# Ten candidates for each sentence, and those that screening drops.
_SCREENED = _SENTENCES * 12


def _cost(*arguments: object) -> np.ndarray:
    """Returns a command's seconds and CPU seconds."""

    def now() -> np.ndarray:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return np.array([time.perf_counter(), usage.ru_utime + usage.ru_stime])

    start = now()
    command(*arguments)
    return now() - start


def _index(tables: list[Path], first_pass: str) -> tuple[np.ndarray, int, Path]:
    """Returns what the further rows cost, how many pictures they gave, and the larger workspace."""
    settings = ["--set", "download.allow_private=true", "--set", f"encoder.first_pass={first_pass}"]
    costs = []
    pictures = []
    for table in tables:
        workspace = table.with_name(uuid4().hex)
        costs.append(_cost("index", workspace, "--corpus", table, *settings))
        pictures.append(json.loads((workspace / "status.json").read_text())["corpus"]["indexed"])
    return costs[1] - costs[0], pictures[1] - pictures[0], workspace


def _second_pass_cpu_seconds(workspace: Path) -> float:
    """Returns what it costs to download and embed one picture again. The query's vectors are made beforehand."""
    command("search", workspace, "a dog", "-k", 20)
    few = _cost("search", workspace, "a dog", "-k", 30)
    many = _cost("search", workspace, "a dog", "-k", 240)
    return (many - few)[1] / 200


def _screening_cpu_seconds() -> float:
    """Returns what it costs to screen one picture. That includes its embedding, which neither side repeats."""
    photos = sorted((DATA / "photos/images").iterdir())
    return (_cost("screen", *photos[:70]) - _cost("screen", *photos[:10]))[1] / 60


def main() -> None:
    screening = _SCREENED * _screening_cpu_seconds()
    scale = _FONDANT_ROWS / (_SIZES[1] - _SIZES[0])
    speedups = []
    hours = []
    with scratch() as folder, fondant_web() as origins:
        tables = [write_table(folder / f"{rows}.parquet", origins, rows) for rows in _SIZES]
        for _ in range(ROUNDS):
            exact, further_pictures, _ = _index(tables, "exact")
            clip, _, workspace = _index(tables, "auto")
            pictures = further_pictures * scale
            depth = second_pass_depth(Pass.CLIP, pictures)
            # Sentences are taken to share hits only by chance, which overstates this.
            again = pictures * (1 - math.exp(-_SENTENCES * depth / pictures))
            second_pass = again * _second_pass_cpu_seconds(workspace)
            speedups.append(exact / clip)
            cpu_seconds = [exact[1] * scale + screening, clip[1] * scale + second_pass + screening, second_pass]
            hours.append(np.array(cpu_seconds) / CORES / 3600)

    by_clock, by_cpu = np.transpose(speedups)
    figure("Indexing with CLIP first, times as fast", f"{spread(by_clock)} by the clock, {spread(by_cpu)} in CPU time")
    figure("All of Fondant", f"{pictures:,.0f} pictures, of which a depth of {depth} embeds {again:,.0f} again")
    exact_hours, default_hours, second_pass_hours = np.transpose(hours)
    figure(
        f"Projected hours on {CORES} cores",
        f"{spread(default_hours)} by default, and {spread(exact_hours)} exactly",
        f"The second pass takes {spread(second_pass_hours)}",
        f"Times as fast: {spread(exact_hours / default_hours)}",
    )
