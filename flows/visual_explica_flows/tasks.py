"""Makes Prefect tasks of steps."""

import visual_explica_flows.no_telemetry  # noqa: F401

# isort: split
from collections.abc import Callable
from typing import Any

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State

from visual_explica.core.errors import ServiceError
from visual_explica.index.shard_jobs import run_shard_job
from visual_explica_flows.stages import RETRY_DELAYS, P, R


def as_task(name: str, step: Callable[P, R], *, network: bool = False) -> Callable[P, R]:
    """The `Stage` that runs a step as a Prefect task.

    The task is not handed the step's arguments. Prefect would look through them for the results of other tasks, which
    for a plan of 400 pairs takes longer than the step.
    """

    def run(*arguments: P.args, **options: P.kwargs) -> R:
        def call() -> R:
            return step(*arguments, **options)

        call.__doc__ = step.__doc__
        return _task(name, call, network=network)()

    return run


def _task(name: str, step: Callable[P, R], *, network: bool) -> Task[P, R]:
    """Returns the step as a task. One that uses the `network` is tried again after a `ServiceError`.

    Prefect caches nothing: the workspace is the only state, and each step reuses what it finds there.
    """
    retries: dict[str, Any] = {}
    if network:
        retries = {
            "retries": len(RETRY_DELAYS),
            "retry_delay_seconds": RETRY_DELAYS,
            "retry_condition_fn": _is_passing_failure,
        }
    return Task(step, name=name, cache_policy=NO_CACHE, persist_result=False, **retries)


def _is_passing_failure(_task: object, _run: object, state: State[Any]) -> bool:
    return isinstance(state.data, ServiceError)


make_shard = _task("make-shard", run_shard_job, network=True)
