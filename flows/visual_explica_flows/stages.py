"""Makes Prefect tasks of steps."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State

from visual_explica.annotation.label_studio.exchange import StudioState
from visual_explica.core.errors import ServiceError
from visual_explica.index.backlog import write_backlog
from visual_explica.index.checks import check_others_shards
from visual_explica.index.shard_jobs import run_shard_job

P = ParamSpec("P")
R = TypeVar("R")

_RETRY_DELAYS = [1.0, 4.0]


def stage(name: str, step: Callable[P, R], *, network: bool = False) -> Task[P, R]:
    """Prefect caches nothing: the workspace is the only state, and each step reuses what it finds there."""
    retries: dict[str, Any] = {"retries": len(_RETRY_DELAYS), "retry_delay_seconds": _RETRY_DELAYS}
    retries["retry_condition_fn"] = _is_passing_failure
    return Task(step, name=name, cache_policy=NO_CACHE, persist_result=False, **(retries if network else {}))


def despite_outage(exchange: Callable[[], StudioState]) -> StudioState:
    """A release can be made from the log alone, so a stopped Label Studio does not stop the run here."""
    try:
        return exchange()
    except ServiceError as error:
        return StudioState(problem=str(error))


def _is_passing_failure(_task: object, _run: object, state: State[Any]) -> bool:
    return isinstance(state.data, ServiceError)


list_missing_shards = stage("list-missing-shards", write_backlog, network=True)
make_shard = stage("make-shard", run_shard_job, network=True)
check_shards = stage("check-shards", check_others_shards, network=True)
