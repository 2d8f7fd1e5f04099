"""How the time for a release of the user's own pictures grows with its pairs."""

import csv
import random
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.models import write_cheap_encoder
from benchmarks.shared import command, figure, scratch, seconds
from visual_explica.release.probes import probe

_STEPS = 5
_SETTINGS = ["text.name_model=''", "screening.min_side=8", "screening.max_aspect_ratio=99"]


def _write_steps(folder: Path, pairs: int) -> Path:
    """The pictures are too thin for OCR to look at, which has a benchmark of its own."""
    chance = random.Random(0)
    folder.mkdir()
    with (folder / "steps.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["sequence", "step", "sentence", "image", "license"])
        for number in range(pairs // (_STEPS - 1) * _STEPS):
            Image.frombytes("RGB", (200, 8), chance.randbytes(4800)).save(folder / f"{number}.png")
            table.writerow([number // _STEPS, number, f"The cook made {number % 50} buns.", f"{number}.png", "CC0"])
    return folder / "steps.csv"


def main() -> None:
    with scratch() as root:
        settings = [*_SETTINGS, f"encoder.model={write_cheap_encoder(root / 'cheap')}"]
        options = [part for each in settings for part in ("--set", each)]
        for pairs in (400, 4000):
            table = _write_steps(root / str(pairs), pairs)
            start = time.perf_counter()
            printed, memory = command("build", root / f"ws-{pairs}", "--pairs", table, *options)
            took = f"{time.perf_counter() - start:.0f} s, {memory:.0f} MB at most"
            figure(f"{pairs:,} pairs, with a cheap encoder", took, printed.splitlines()[0])

            items = np.arange(2 * pairs)
            embeddings = np.random.default_rng(0).normal(size=(len(items), 2 * 768)) / 28
            took = seconds(lambda: probe("", embeddings, list(items % 2), list(items // 8)))  # noqa: B023
            figure("    one probe of both pictures, in 1,536 dimensions", f"{took:.1f} s")
