"""Spreads work that releases the interpreter's lock, such as decoding and inference, over this process's cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# A cluster job may use fewer cores than its machine has.
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_POOL = ThreadPoolExecutor(CORES)


def in_parallel(work: Callable[[T], R], inputs: Iterable[T]) -> list[R]:
    """Results come in the order of the inputs. `work` must not itself call this, as loading a tower does."""
    return list(_POOL.map(work, inputs))
