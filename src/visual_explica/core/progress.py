"""Progress bars, on standard error so that standard output holds results only."""

from collections.abc import Collection, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

T = TypeVar("T")

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def track(work: Collection[T], description: str) -> Iterator[T]:
    """Shows nothing when there is nothing to do."""
    if not work:
        return
    columns = TextColumn(f"{description:<24}"), BarColumn(), MofNCompleteColumn()
    remaining = TimeRemainingColumn(elapsed_when_finished=True)
    with Progress(*columns, remaining, console=stderr, redirect_stdout=False, redirect_stderr=False) as progress:
        yield from progress.track(work)
