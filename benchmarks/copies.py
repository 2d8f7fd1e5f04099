"""Grouping near duplicates, at the 12,000 pictures of the largest build measured and at ten times as many."""

import itertools
import random
from functools import partial

from PIL import Image

from benchmarks.shared import DATA, figure, seconds
from visual_explica.core.progress import track
from visual_explica.screening.duplicates import Fingerprint, Fingerprints, group_copies, take_fingerprint

# Comparing every picture with all others is timed on this many, and scaled up.
_SAMPLE = 300


def _fingerprints(count: int) -> list[Fingerprint]:
    """Of random parts of real photos, turned and mirrored, since real hashes are far from evenly spread."""
    rng, files = (
        random.Random(0),
        [file for name in ("photos", "more-photos") for file in (DATA / name / "images").iterdir()],
    )
    photos, found = [Image.open(file).convert("RGB").resize((192, 192)) for file in sorted(files)], []
    for photo in track(list(itertools.islice(itertools.cycle(photos), count)), "Hashing"):
        left, top, side = rng.randint(0, 72), rng.randint(0, 72), rng.randint(70, 120)
        found.append(take_fingerprint(photo.crop((left, top, left + side, top + side)).transpose(rng.randrange(7))))
    return found


def main() -> None:
    everything = _fingerprints(120_000)
    for count in (12_000, 120_000):
        some = everything[:count]
        ours = seconds(partial(group_copies, {f"{number:06}": each for number, each in enumerate(some)}))
        each_with_all = seconds(partial(list, map(Fingerprints(some).copies_of, some[:_SAMPLE]))) * count / _SAMPLE
        figure(f"{count:,} pictures", f"{ours:.1f} s; comparing each with all, about {each_with_all:.0f} s")
