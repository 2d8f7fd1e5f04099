"""Makes a backlog's shards, a few at a time. `index_flow.py` does so as Prefect tasks."""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Protocol, TypeVar

from visual_explica.core.cache import Cache
from visual_explica.core.errors import ExplainedError, ServiceError
from visual_explica.core.progress import bar
from visual_explica.core.threads import CORES
from visual_explica.index.backlog import Backlog
from visual_explica.index.corpus_shards import record_unusable
from visual_explica.index.progress import IndexProgress
from visual_explica.index.shard_jobs import ShardResult, release_tools, run_shard_job
from visual_explica_flows.stages import unrecorded

# While one shard waits for its slowest hosts, the other keeps the encoder busy.
SHARDS_PER_PROCESS = 2
# If all wait, more are begun, up to this many. They share each host's limits, so no host is asked more at once.
MOST_SHARDS_PER_PROCESS = 8
# The shards are taken to be waiting if this process has used less than this share of its cores for this long.
_IDLE_SHARE = 0.5
WAIT_SECONDS = 1


class _Running(Protocol):
    def result(self) -> ShardResult: ...


RunningT = TypeVar("RunningT", bound=_Running)


def make_shards_unrecorded(backlog: Backlog, cache_file: Path, progress: IndexProgress) -> None:
    """Makes the shards in threads of this process, without Prefect."""
    make = unrecorded("make-shard", run_shard_job, network=True)
    with ThreadPoolExecutor(MOST_SHARDS_PER_PROCESS) as threads:
        keep_in_flight(
            backlog,
            progress,
            cache_file,
            window=SHARDS_PER_PROCESS,
            widest=MOST_SHARDS_PER_PROCESS,
            submit=lambda _name, job: threads.submit(make, job),
            first_done=lambda running: next(iter(wait(running, WAIT_SECONDS, FIRST_COMPLETED).done), None),
        )


def keep_in_flight(
    backlog: Backlog,
    progress: IndexProgress,
    cache_file: Path,
    *,
    window: int,
    widest: int,
    submit: Callable[[str, Path], RunningT],
    first_done: Callable[[list[RunningT]], RunningT | None],
) -> None:
    """Runs the backlog's jobs, `window` at once, so that the rows waiting for a worker stay on disk.

    While those only wait for slow hosts, more are begun, up to `widest`. `submit` starts a job, given its shard's name
    and its file. `first_done` returns a running job that has ended, or None if none has after a moment.
    """
    in_flight: dict[RunningT, str] = {}
    failures: dict[str, BaseException] = {}

    def wait_for_room() -> None:
        while len(in_flight) >= window:
            started = time.monotonic()
            used = time.process_time()
            if collect_one():
                continue
            is_idle = time.process_time() - used < _IDLE_SHARE * CORES * (time.monotonic() - started)
            if is_idle and len(in_flight) < widest and progress.needs_more_than(len(in_flight)):
                return

    def collect_one() -> bool:
        done = first_done(list(in_flight))
        if done is None:
            return False
        name = in_flight.pop(done)
        try:
            result = done.result()
        except Exception as error:  # noqa: BLE001 - each is reported below
            failures[name] = error
        else:
            record_unusable(result, cache)
            advance(result.rows)
            progress.add(result)
        return True

    with bar("Indexing rows", backlog.rows) as advance, closing(Cache(cache_file)) as cache, ExitStack() as cleanup:
        cleanup.callback(release_tools)
        for name, job in backlog.jobs().items():
            wait_for_room()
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
