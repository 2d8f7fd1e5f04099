"""The subflow that makes missing shards, in this process or on a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.futures import PrefectFuture, as_completed
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from visual_explica.core.cache import Cache
from visual_explica.core.errors import ExplainedError, InputError, ServiceError
from visual_explica.core.progress import bar
from visual_explica.core.settings import ComputeConfig
from visual_explica.index.backlog import Backlog
from visual_explica.index.corpus_shards import record_unusable
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.index.shard_jobs import ShardResult, release_tools
from visual_explica.recipes.registry import recipe_named
from visual_explica_flows import stages
from visual_explica_flows.build import Build

# While one shard waits for its slowest hosts, the other keeps the encoder busy.
_SHARDS_PER_PROCESS = 2


def index_corpora(build: Build, *, retry: bool = False) -> SearchableRows:
    """Saves the counts for `status`, also when a shard fails."""
    workspace, compute = build.workspace, build.config.compute
    backlog = stages.list_missing_shards(build.shards, build.embedder, build.config, workspace.scratch, retry=retry)
    try:
        if backlog.rows:
            with _task_runner(compute) as runner:
                make_shards.with_options(task_runner=runner)(backlog, compute, workspace.cache)
    finally:
        backlog.discard()
        rows = SearchableRows(build.shards)
        status = recipe_named(workspace.recipe).status.read(workspace.status)
        status.model_copy(update={"corpus": rows.counts}).write(workspace.status)
    stages.check_shards(rows, build.pictures, build.embedder)
    return rows


@flow(name="index-corpus", persist_result=False)
def make_shards(backlog: Backlog, compute: ComputeConfig, cache_file: Path) -> None:
    """Keeps a few shards in flight, so that the rows waiting for a worker stay on disk."""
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
            record_unusable(result, cache)
            advance(result.rows)

    with bar("Indexing rows", backlog.rows) as advance, closing(Cache(cache_file)) as cache, ExitStack() as cleanup:
        cleanup.callback(release_tools)
        for name, job in backlog.jobs().items():
            if len(in_flight) >= window:
                collect_one(advance)
            # A known cause, such as an outage, would fail every later shard too.
            if any(isinstance(error, ExplainedError | OSError) for error in failures.values()):
                break
            in_flight[_submit(name, job, compute)] = name
        while in_flight:
            collect_one(advance)
    _report(failures)


def _submit(name: str, job: Path, compute: ComputeConfig) -> PrefectFuture[ShardResult]:
    routing: Any = nullcontext()
    if compute.cluster and compute.gpu_workers:
        import dask

        routing = dask.annotate(resources={"GPU": 1})
    with routing:
        return stages.make_shard.with_options(task_run_name=f"shard-{name}").submit(job)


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
