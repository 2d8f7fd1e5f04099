"""The subflow that makes missing shards, in this process or on a Dask cluster."""

import visual_explica_flows.no_telemetry  # noqa: F401

# isort: split
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, cast

from prefect import flow
from prefect.futures import PrefectFuture, as_completed
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from visual_explica.core.errors import InputError
from visual_explica.core.settings import ComputeConfig
from visual_explica.index.backlog import Backlog
from visual_explica.index.progress import IndexProgress
from visual_explica.index.shard_jobs import ShardResult
from visual_explica_flows.shard_runs import MOST_SHARDS_PER_PROCESS, SHARDS_PER_PROCESS, WAIT_SECONDS, keep_in_flight
from visual_explica_flows.tasks import make_shard

_WATCH_SECONDS = 5
# Prefect records a flow's parameters, and sends them to every worker. The progress must stay here.
_PROGRESS: ContextVar[IndexProgress] = ContextVar("progress")


def make_shards(backlog: Backlog, compute: ComputeConfig, cache_file: Path, progress: IndexProgress) -> None:
    """Makes the backlog's shards in a subflow, each as a task."""
    token = _PROGRESS.set(progress)
    try:
        flow(name="index-corpus", persist_result=False)(_index_corpus)(backlog, compute, cache_file)
    finally:
        _PROGRESS.reset(token)


def _index_corpus(backlog: Backlog, compute: ComputeConfig, cache_file: Path) -> None:
    window = SHARDS_PER_PROCESS * (compute.workers if compute.cluster else 1)
    with _task_runner(compute) as (runner, watch):
        keep_in_flight(
            backlog,
            _PROGRESS.get(),
            cache_file,
            window=window,
            # Whether a cluster's workers are idle cannot be seen from here.
            widest=window if compute.cluster else MOST_SHARDS_PER_PROCESS,
            submit=partial(_submit, runner, compute),
            first_done=partial(_first_done, watch=watch, seconds=_WATCH_SECONDS if compute.cluster else WAIT_SECONDS),
        )


def _first_done(
    futures: list[PrefectFuture[ShardResult]], watch: Callable[[], None], seconds: float
) -> PrefectFuture[ShardResult] | None:
    """Waits some seconds for any shard, and calls `watch` if none has ended."""
    with suppress(TimeoutError), closing(as_completed(futures, seconds)) as done:
        return next(done)
    watch()
    return None


def _submit(runner: TaskRunner[Any], compute: ComputeConfig, name: str, job: Path) -> PrefectFuture[ShardResult]:
    routing: Any = nullcontext()
    if compute.cluster and compute.gpu_workers:
        import dask

        routing = dask.annotate(resources={"GPU": 1})
    task = make_shard.with_options(task_run_name=f"shard-{name}")
    with routing:
        return cast("PrefectFuture[ShardResult]", runner.submit(task, {"saved": job}))


@contextmanager
def _task_runner(compute: ComputeConfig) -> Iterator[tuple[TaskRunner[Any], Callable[[], None]]]:
    """Yields the runner that `compute` names, and what to call when no shard has finished for a while."""
    if compute.cluster is None:
        with ThreadPoolTaskRunner[Any](max_workers=MOST_SHARDS_PER_PROCESS) as threads:
            yield threads, lambda: None
        return
    try:
        from prefect_dask.task_runners import DaskTaskRunner

        from visual_explica_flows.clusters import open_cluster
    except ImportError as error:
        raise InputError("compute.cluster needs Dask. Install visual-explica with its `cluster` extra.") from error
    with open_cluster(compute, SHARDS_PER_PROCESS) as (address, watch), DaskTaskRunner(address=address) as runner:
        yield runner, watch
