"""How a flow runs its steps: as plain calls here, or as Prefect tasks through `tasks.py`."""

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
    """Wraps a step, so that calling it runs it under a name."""

    def __call__(self, name: str, step: Callable[P, R], *, network: bool = False) -> Callable[P, R]:
        """A step that uses the `network` is tried again after a `ServiceError`."""


def unrecorded(name: str, step: Callable[P, R], *, network: bool = False) -> Callable[P, R]:
    """The `Stage` that runs a step as a plain call, for when there is no Prefect server to record it."""

    def run(*arguments: P.args, **options: P.kwargs) -> R:
        for delay in RETRY_DELAYS if network else ():
            with suppress(ServiceError):
                return step(*arguments, **options)
            time.sleep(delay)
        return step(*arguments, **options)

    return run


def despite_outage(exchange: Callable[P, StudioState]) -> Callable[P, StudioState]:
    """Wraps a step that talks to Label Studio, so that it reports an outage instead of raising it.

    A release can be made from the log alone, so a stopped Label Studio must not stop the run.
    """

    def run(*arguments: P.args, **options: P.kwargs) -> StudioState:
        try:
            return exchange(*arguments, **options)
        except ServiceError as error:
            return StudioState(problem=str(error))

    return run
