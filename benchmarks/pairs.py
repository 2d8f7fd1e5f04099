"""Time and memory of a build at the usual 400 pairs and at ten times as many, with a cheap encoder."""

import csv
import json
import random
import time
from pathlib import Path

from PIL import Image

from benchmarks.models import write_cheap_encoder
from benchmarks.shared import command, figure, scratch

# Noise is no photo, the cheap encoder's scores mean nothing, and OCR has a benchmark of its own.
_SETTINGS = ["review.threshold=-1", "generation.enabled=false", "text.name_model=''", "screening.min_side=8"]
_SETTINGS += ["screening.max_aspect_ratio=99", "screening.not_a_photo=false", "screening.unsafe=false"]


def _write_inputs(folder: Path, pairs: int) -> None:
    """Three pictures for each pair, too thin for OCR to look at."""
    rng, names = random.Random(0), [f"{number}.png" for number in range(3 * pairs)]
    (folder / "corpus").mkdir(parents=True)
    for name in names:
        Image.frombytes("RGB", (200, 8), rng.randbytes(4800)).save(folder / "corpus" / name)
    (folder / "corpus/metadata.csv").write_text("file_name,license\n" + "".join(f"{name},cc0\n" for name in names))
    with (folder / "pairs.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["sentence_a", "sentence_b", "connective"])
        for _ in range(pairs):
            first, second = (f"The {''.join(rng.choices('abcdefghijklmnop', k=12))} fell." for _ in range(2))
            table.writerows([[first, second, "so"], [second, first, "because"]])


def main() -> None:
    with scratch() as root:
        settings = [*_SETTINGS, f"encoder.model={write_cheap_encoder(root / 'cheap')}"]
        for pairs in (400, 4000):
            _write_inputs(folder := root / str(pairs), pairs)
            options = ["--pairs", folder / "pairs.csv", "--corpus", folder / "corpus", "--review", "auto"]
            start = time.perf_counter()
            _, memory = command(
                "build", folder / "ws", *options, *(part for each in settings for part in ("--set", each))
            )
            took = time.perf_counter() - start
            figure(
                f"{pairs:,} pairs",
                f"{took:.0f} s, {memory:.0f} MB at most",
                str(json.loads(command("status", folder / "ws", "--json")[0])["pairs"]),
            )
