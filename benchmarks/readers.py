"""How long a megabyte of a looping reply or date takes to read."""

import itertools
from contextlib import suppress
from functools import partial

from benchmarks.shared import figure, seconds
from visual_explica.recipes.chronology.dates.reading import read_date
from visual_explica.recipes.chronology.dates.spans import DateError
from visual_explica.recipes.registry import ALL_TASKS

LOOPS = ("Answer: left\n", "\n", "left, or ", "{", "<think>", "1, 2, ", "1900-", "9", "<div ", "\\boxed{", "ca. ", " ")
ORDERS = tuple(",".join(order) for order in itertools.permutations("1234"))


def _read_date(text: str) -> None:
    with suppress(DateError):
        read_date(text)


def main() -> None:
    texts = [loop * (10**6 // len(loop)) for loop in LOOPS]
    tasks = {"direction": (), "acceptability": (), "year": (), "sort": ORDERS}
    replies = [partial(ALL_TASKS[name].read, text, options) for name, options in tasks.items() for text in texts]
    figure("The slowest reply", f"{max(map(seconds, replies)):.2f} s")
    figure("The slowest date", f"{max(seconds(partial(_read_date, text)) for text in texts):.2f} s")
