"""Drawing every chronology task from 100,000 dated pictures, in a process of its own so that its memory can be told."""

import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from random import Random
from time import perf_counter

from benchmarks.shared import figure
from visual_explica.core.files import digest
from visual_explica.recipes.chronology.dates.spans import Span
from visual_explica.recipes.chronology.eras import read_eras
from visual_explica.recipes.chronology.items.records import Dated, Event
from visual_explica.recipes.chronology.items.sampling import sample_items
from visual_explica.recipes.chronology.settings import ItemsConfig

_PICTURES = 100_000
# The years in which ranges begin, their widths, and the most items of a task.
_CASES = {
    "Five centuries": (range(1500, 2000), (0, 0, 0, 5, 10, 25), 1000),
    "Five centuries, 10,000 items of each task": (range(1500, 2000), (0, 0, 0, 5, 10, 25), 10_000),
    "Ranges that nearly all overlap": (range(1800, 1900), range(90, 190), 1000),
}


def _measure(case: str) -> str:
    (starts, widths, max_items), random, eras = _CASES[case], Random(0), read_eras("centuries")
    spans = [Span(first, first + random.choice(widths)) for first in random.choices(starts, k=_PICTURES)]
    pictures = [
        Dated(digest(n), span, f"category {n % 20}", eras.of(span), span.first == span.last, random.random() < 0.7)
        for n, span in enumerate(spans)
    ]
    events = [Event(f"event {number}", random.choice(starts)) for number in range(20_000)]
    started = perf_counter()
    items = sample_items(pictures, events, (), ItemsConfig(max_items=max_items))
    spent, peak = perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{spent:.1f} s, {peak:.0f} MB; " + ", ".join(f"{len(each):,} {kind}" for kind, each in items.items())


def main() -> None:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for case in _CASES:
            figure(case, pool.submit(_measure, case).result())
