"""The `paper` preset's ViT-B/32, with random weights: against `clip-retrieval inference`, and projected to Fondant."""

import json
import resource
import time
from pathlib import Path
from uuid import uuid4

import numpy as np

from benchmarks.embedding import best_batch_size, index_photos
from benchmarks.fondant_web import fondant_web, write_table
from benchmarks.models import write_paper_encoder
from benchmarks.peers import inference, offer_weights
from benchmarks.shared import DATA, ROUNDS, command, figure, scratch, side_by_side
from visual_explica.core.threads import CORES

FONDANT_ROWS = 25_000_000
# The difference between the two leaves out what a command costs to start and to end.
SIZES = (5000, 30_000)


def main() -> None:
    with scratch() as folder:
        weights = write_paper_encoder(folder / "vit-b-32")
        options = ("--set", "encoder.backend=open_clip", "--set", f"encoder.model={weights}")
        _compare(folder, offer_weights(weights), options)
        _project(folder, options)


def _compare(folder: Path, model: str, options: tuple[str, ...]) -> None:
    def index(first_pass: str) -> None:
        index_photos(folder / uuid4().hex, first_pass, *options)

    for first_pass in ("exact", "merged"):  # This makes the exports, which happens once for each user.
        index(first_pass)
    size = best_batch_size(folder, model)
    side_by_side(
        {
            "Embedding the photos exactly": lambda: index("exact"),
            "Merged, with no second pass": lambda: index("merged"),
        },
        f"clip-retrieval at batch size {size}",
        lambda: inference(DATA / "photos/images", folder / uuid4().hex, model, batch_size=size),
    )


def _project(folder: Path, options: tuple[str, ...]) -> None:
    with fondant_web() as origins:
        tables = [write_table(folder / f"{rows}.parquet", origins, rows) for rows in SIZES]
        rounds = np.array([[_index_table(table, options) for table in tables] for _ in range(ROUNDS)])
    seconds, cpu_seconds, pictures = (rounds[:, 1] - rounds[:, 0]).T * FONDANT_ROWS / (SIZES[1] - SIZES[0])
    figure("Pictures in all of Fondant", f"{np.median(pictures):,.0f}")
    for name, hours in (
        (f"Projected from our CPU time, on {CORES} cores", cpu_seconds / CORES / 3600),
        ("Projected from the clock, with the mock web on the same cores", seconds / 3600),
    ):
        figure(name, f"{np.median(hours):.1f} h ({hours.min():.1f} to {hours.max():.1f} in {ROUNDS} rounds)")


def _index_table(table: Path, options: tuple[str, ...]) -> tuple[float, float, int]:
    """Returns the seconds, the CPU seconds and the number of pictures."""
    workspace = table.with_name(uuid4().hex)
    start = time.perf_counter()
    used = _cpu_seconds_of_commands()
    command("index", workspace, "--corpus", table, "--set", "download.allow_private=true", *options)
    took = time.perf_counter() - start
    indexed = json.loads((workspace / "status.json").read_text())["corpus"]["indexed"]
    return took, _cpu_seconds_of_commands() - used, indexed


def _cpu_seconds_of_commands() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
