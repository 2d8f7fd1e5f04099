"""Makes a backlog's shards, a few at a time. `index_flow.py` does so as Prefect tasks."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Protocol, TypeVar

from visual_explica.core.cache import Cache
from visual_explica.core.errors import ExplainedError, ServiceError
from visual_explica.core.progress import bar
from visual_explica.index.backlog import Backlog
from visual_explica.index.corpus_shards import record_unusable
from visual_explica.index.progress import IndexProgress
from visual_explica.index.shard_jobs import ShardResult, release_tools, run_shard_job
from visual_explica_flows.stages import unrecorded

# While one shard waits for its slowest hosts, the other keeps the encoder busy.
SHARDS_PER_PROCESS = 2


class _Running(Protocol):
    def result(self) -> ShardResult: ...


RunningT = TypeVar("RunningT", bound=_Running)


def make_shards_unrecorded(backlog: Backlog, cache_file: Path, progress: IndexProgress) -> None:
    """Makes the shards in threads of this process, without Prefect."""
    make = unrecorded("make-shard", run_shard_job, network=True)
    with ThreadPoolExecutor(SHARDS_PER_PROCESS) as threads:
        keep_in_flight(
            backlog,
            progress,
            cache_file,
            window=SHARDS_PER_PROCESS,
            submit=lambda _name, job: threads.submit(make, job),
            first_done=lambda running: next(as_completed(running)),
        )


def keep_in_flight(
    backlog: Backlog,
    progress: IndexProgress,
    cache_file: Path,
    *,
    window: int,
    submit: Callable[[str, Path], RunningT],
    first_done: Callable[[list[RunningT]], RunningT],
) -> None:
    """Runs the backlog's jobs, at most `window` at once, so that the rows waiting for a worker stay on disk.

    `submit` starts a job, given its shard's name and its file. `first_done` waits until any running job has ended.
    """
    in_flight: dict[RunningT, str] = {}
    failures: dict[str, BaseException] = {}

    def collect_one() -> None:
        done = first_done(list(in_flight))
        name = in_flight.pop(done)
        try:
            result = done.result()
        except Exception as error:  # noqa: BLE001 - each is reported below
            failures[name] = error
        else:
            record_unusable(result, cache)
            advance(result.rows)
            progress.add(result)

    with bar("Indexing rows", backlog.rows) as advance, closing(Cache(cache_file)) as cache, ExitStack() as cleanup:
        cleanup.callback(release_tools)
        for name, job in backlog.jobs().items():
            if len(in_flight) >= window:
                collect_one()
            # A known cause, such as an outage, would fail every later shard too.
            if progress.is_enough() or any(map(_has_known_cause, failures.values())):
                break
            in_flight[submit(name, job)] = name
        while in_flight:
            collect_one()
    _raise_failures(failures)


def _has_known_cause(error: BaseException) -> bool:
    return isinstance(error, ExplainedError | OSError)


def _raise_failures(failures: dict[str, BaseException]) -> None:
    for error in failures.values():
        if _has_known_cause(error):
            raise error
    if failures:
        causes = "\n".join(f"    {name}: {type(error).__name__}: {error}" for name, error in failures.items())
        raise ServiceError(f"These shards failed. The others are kept, and the next run tries these again.\n{causes}")
