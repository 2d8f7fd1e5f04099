"""The subflow that makes missing shards, in this process or on a Dask cluster."""

from collections import UserDict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from prefect import flow
from prefect.futures import PrefectFuture, as_completed
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from visual_explica.core.errors import ExplainedError, InputError, ServiceError
from visual_explica.core.progress import bar
from visual_explica.core.settings import ComputeConfig
from visual_explica.core.status import CorpusCounts
from visual_explica.recipes.explica.build import Build
from visual_explica.recipes.explica.indexing import IndexWork
from visual_explica.recipes.explica.shard_jobs import ShardJob, ShardResult, release_tools
from visual_explica_flows import stages

# While one shard waits for its slowest hosts, the other keeps the encoder busy.
_SHARDS_PER_PROCESS = 2


class _KeptHere:
    """Prefect sends a flow's parameters to Dask workers with each task. This one cannot travel, and need not."""

    def __init__(self, work: IndexWork) -> None:
        self.work = work

    def __reduce__(self) -> tuple[type[object], tuple[()]]:
        return object, ()


def index_corpus(build: Build, *, retry: bool = False) -> CorpusCounts:
    work, compute = stages.list_missing_shards(build, retry=retry), build.config.compute
    try:
        if work.rows:
            with _task_runner(compute) as runner:
                make_shards.with_options(task_runner=runner)(_KeptHere(work), compute)
    finally:
        counts = stages.take_stock(build)
    return counts


@flow(name="index-corpus", persist_result=False, validate_parameters=False)
def make_shards(kept: _KeptHere, compute: ComputeConfig) -> None:
    """Keeps a few shards in flight, so that the rows waiting for a worker stay on disk."""
    work = kept.work
    window = _SHARDS_PER_PROCESS * (compute.workers if compute.cluster else 1)
    in_flight: dict[PrefectFuture[ShardResult], str] = {}
    failures: dict[str, BaseException] = {}

    def collect_one(advance: Callable[[int], None]) -> None:
        future = next(as_completed(list(in_flight)))
        name = in_flight.pop(future)
        try:
            result = future.result()
        except Exception as error:  # noqa: BLE001 - each is reported below
            failures[name] = error
        else:
            work.record(result)
            advance(result.rows)

    with bar("Indexing rows", work.rows) as advance, ExitStack() as cleanup:
        cleanup.callback(release_tools)
        for job in work.jobs():
            if len(in_flight) >= window:
                collect_one(advance)
            # A known cause, such as an outage, would fail every later shard too.
            if any(isinstance(error, ExplainedError | OSError) for error in failures.values()):
                break
            in_flight[_submit(job, compute)] = job.name
        while in_flight:
            collect_one(advance)
    _report(failures)


def _submit(job: ShardJob, compute: ComputeConfig) -> PrefectFuture[ShardResult]:
    routing: Any = nullcontext()
    if compute.cluster and compute.gpu_workers:
        import dask

        routing = dask.annotate(resources={"GPU": 1})
    with routing:
        # Prefect and Dask walk through every row of a plain dict, which takes seconds.
        opaque = replace(job, rows=UserDict(job.rows))
        return stages.make_shard.with_options(task_run_name=f"shard-{job.name}").submit(opaque)


def _report(failures: dict[str, BaseException]) -> None:
    for error in failures.values():
        if isinstance(error, ExplainedError | OSError):
            raise error
    if failures:
        causes = "\n".join(f"    {name}: {type(error).__name__}: {error}" for name, error in failures.items())
        raise ServiceError(f"These shards failed. The others are kept, and the next run tries these again.\n{causes}")


@contextmanager
def _task_runner(compute: ComputeConfig) -> Iterator[TaskRunner[Any]]:
    if compute.cluster is None:
        yield ThreadPoolTaskRunner(max_workers=_SHARDS_PER_PROCESS)
        return
    try:
        from prefect_dask.task_runners import DaskTaskRunner

        from visual_explica_flows.clusters import scheduler_address
    except ImportError as error:
        raise InputError("compute.cluster needs Dask. Install visual-explica with its `cluster` extra.") from error
    with scheduler_address(compute, _SHARDS_PER_PROCESS) as address:
        yield DaskTaskRunner(address=address)
