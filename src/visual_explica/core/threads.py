"""Spreads work that releases the interpreter's lock, such as decoding and inference, over this process's cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# A cluster job may use fewer cores than its machine has.
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_POOL = ThreadPoolExecutor(CORES)


def in_parallel(work: Callable[[T], R], inputs: Iterable[T]) -> list[R]:
    """Results come in the order of the inputs. `work` must not itself call this, as loading a tower does.

    After an error, no work is still running, so the caller can clear away what was written.
    """
    futures = [_POOL.submit(work, each) for each in inputs]
    try:
        return [future.result() for future in futures]
    finally:
        wait([future for future in futures if not future.cancel()])
