"""The subflow that makes missing shards, in this process or on a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, cast

from prefect import flow
from prefect.futures import PrefectFuture, as_completed
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from visual_explica.core.cache import Cache
from visual_explica.core.errors import ExplainedError, InputError, ServiceError
from visual_explica.core.progress import bar
from visual_explica.core.settings import ComputeConfig
from visual_explica.index.backlog import Backlog
from visual_explica.index.corpus_shards import record_unusable
from visual_explica.index.shard_jobs import ShardResult, release_tools
from visual_explica_flows.tasks import make_shard

# While one shard waits for its slowest hosts, the other keeps the encoder busy.
_SHARDS_PER_PROCESS = 2
_WATCH_SECONDS = 5


@flow(name="index-corpus", persist_result=False)
def make_shards(backlog: Backlog, compute: ComputeConfig, cache_file: Path) -> None:
    """Keeps a few shards in flight, so that the rows waiting for a worker stay on disk."""
    window = _SHARDS_PER_PROCESS * (compute.workers if compute.cluster else 1)
    in_flight: dict[PrefectFuture[ShardResult], str] = {}
    failures: dict[str, BaseException] = {}

    def collect_one(advance: Callable[[int], None]) -> None:
        future = _first_done(list(in_flight), watch)
        name = in_flight.pop(future)
        try:
            result = future.result()
        except Exception as error:  # noqa: BLE001 - each is reported below
            failures[name] = error
        else:
            record_unusable(result, cache)
            advance(result.rows)

    with (
        _task_runner(compute) as (runner, watch),
        bar("Indexing rows", backlog.rows) as advance,
        closing(Cache(cache_file)) as cache,
        ExitStack() as cleanup,
    ):
        cleanup.callback(release_tools)
        for name, job in backlog.jobs().items():
            if len(in_flight) >= window:
                collect_one(advance)
            # A known cause, such as an outage, would fail every later shard too.
            if any(isinstance(error, ExplainedError | OSError) for error in failures.values()):
                break
            in_flight[_submit(runner, name, job, compute)] = name
        while in_flight:
            collect_one(advance)
    _report(failures)


def _first_done(futures: list[PrefectFuture[ShardResult]], watch: Callable[[], None]) -> PrefectFuture[ShardResult]:
    while True:
        with suppress(TimeoutError), closing(as_completed(futures, _WATCH_SECONDS)) as done:
            return next(done)
        watch()


def _submit(runner: TaskRunner[Any], name: str, job: Path, compute: ComputeConfig) -> PrefectFuture[ShardResult]:
    routing: Any = nullcontext()
    if compute.cluster and compute.gpu_workers:
        import dask

        routing = dask.annotate(resources={"GPU": 1})
    with routing:
        return cast(
            "PrefectFuture[ShardResult]",
            runner.submit(make_shard.with_options(task_run_name=f"shard-{name}"), {"saved": job}),
        )


def _report(failures: dict[str, BaseException]) -> None:
    for error in failures.values():
        if isinstance(error, ExplainedError | OSError):
            raise error
    if failures:
        causes = "\n".join(f"    {name}: {type(error).__name__}: {error}" for name, error in failures.items())
        raise ServiceError(f"These shards failed. The others are kept, and the next run tries these again.\n{causes}")


@contextmanager
def _task_runner(compute: ComputeConfig) -> Iterator[tuple[TaskRunner[Any], Callable[[], None]]]:
    if compute.cluster is None:
        with ThreadPoolTaskRunner[Any](max_workers=_SHARDS_PER_PROCESS) as threads:
            yield threads, lambda: None
        return
    try:
        from prefect_dask.task_runners import DaskTaskRunner

        from visual_explica_flows.clusters import open_cluster
    except ImportError as error:
        raise InputError("compute.cluster needs Dask. Install visual-explica with its `cluster` extra.") from error
    with open_cluster(compute, _SHARDS_PER_PROCESS) as (address, watch), DaskTaskRunner(address=address) as runner:
        yield runner, watch
