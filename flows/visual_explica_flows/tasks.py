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


def as_task(name: str, step: Callable[P, R], *, network: bool = False) -> Task[P, R]:
    """Returns the step as a Prefect task. One that uses the `network` is tried again after a `ServiceError`.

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


make_shard = as_task("make-shard", run_shard_job, network=True)
