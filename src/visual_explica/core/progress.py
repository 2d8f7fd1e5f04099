"""Progress bars, on standard error so that standard output holds results only."""

import os
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

T = TypeVar("T")

NO_BARS = "VISUAL_EXPLICA_NO_PROGRESS"

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def track(work: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Shows nothing when there is nothing to do. `total` is for work that has no length."""
    if isinstance(work, Sized) and not len(work):
        return
    with bar(description, len(work) if isinstance(work, Sized) else total) as advance:
        for piece in work:
            yield piece
            advance(1)


@contextmanager
def bar(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields the function that moves it on."""
    columns = TextColumn(f"{description:<24}"), BarColumn(), MofNCompleteColumn()
    remaining = TimeRemainingColumn(elapsed_when_finished=True)
    plain: dict[str, Any] = {"redirect_stdout": False, "redirect_stderr": False, "disable": NO_BARS in os.environ}
    with Progress(*columns, remaining, console=stderr, **plain) as progress:
        task = progress.add_task(description, total=total)
        yield partial(progress.advance, task)
        if total is None:  # The total is known at last.
            progress.update(task, total=progress.tasks[0].completed, advance=0)
