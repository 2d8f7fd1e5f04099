"""How a page of calls runs its steps. `tasks.py` has the way that Prefect records."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, Protocol, TypeVar

from visual_explica.annotation.label_studio.exchange import StudioState
from visual_explica.core.errors import ServiceError

P = ParamSpec("P")
R = TypeVar("R")

RETRY_DELAYS = [1.0, 4.0]


class Stage(Protocol):
    def __call__(self, name: str, step: Callable[P, R], *, network: bool = False) -> Callable[P, R]:
        """A step that uses the `network` is tried again after a `ServiceError`."""


def unrecorded(name: str, step: Callable[P, R], *, network: bool = False) -> Callable[P, R]:
    """With no server to record a run, Prefect would start a temporary one, which takes longer than most builds."""

    def run(*arguments: P.args, **options: P.kwargs) -> R:
        for delay in RETRY_DELAYS if network else ():
            with suppress(ServiceError):
                return step(*arguments, **options)
            time.sleep(delay)
        return step(*arguments, **options)

    return run


def despite_outage(exchange: Callable[[], StudioState]) -> StudioState:
    """A release can be made from the log alone, so a stopped Label Studio does not stop the run here."""
    try:
        return exchange()
    except ServiceError as error:
        return StudioState(problem=str(error))
