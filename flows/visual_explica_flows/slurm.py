"""Keeps an eye on SLURM's jobs, for which Dask would wait in silence and for ever."""

import logging
import re
import subprocess
import time
from typing import Any

from dask_jobqueue.slurm import SLURMJob
from distributed.core import Status

from visual_explica.core.errors import ServiceError

log = logging.getLogger("visual_explica")

_LOOK_SECONDS = 5
_REPEAT_SECONDS = 300
_MAX_EMPTY_LOOKS = 2
_ENDED = re.compile("FAIL|CANCELLED|TIMEOUT|COMPLETED|OUT_OF_MEMORY|DEADLINE")


class ExplainingJob(SLURMJob):  # type: ignore[misc]
    """Keeps sbatch's refusal, which Dask would only log."""

    refusal: str | None = None

    async def start(self) -> None:
        try:
            await super().start()
        except RuntimeError as error:
            self.refusal = str(error).rpartition("stderr:")[2].strip() or "sbatch gave no reason."

    async def close(self) -> None:
        await super().close()
        self.status = Status.closed  # Dask asserts this when its cluster closes, and dask-jobqueue does not set it.


class SlurmJobs:
    """Starts a cluster's jobs, and says what they wait for or why they ended."""

    def __init__(self, cluster: Any) -> None:
        self._cluster = cluster
        self._last_message = ""
        self._last_message_at = 0.0
        self._empty_looks = 0

    def start(self, count: int) -> None:
        """Submits `count` jobs, and returns once a worker has joined."""
        self._cluster.scale(jobs=count)
        while not self._cluster.scheduler.workers:
            time.sleep(_LOOK_SECONDS)
            self.watch()
        # Unlike a fixed number of jobs, this replaces those that reach their time limit.
        self._cluster.adapt(minimum_jobs=count, maximum_jobs=count)

    def watch(self) -> None:
        """If there is no worker, says what the run waits for, or raises once none can come."""
        if self._cluster.scheduler.workers:
            self._empty_looks = 0
            return
        jobs = list(self._cluster.workers.values())
        if not jobs:
            return
        if all(job.refusal for job in jobs):
            raise ServiceError(f"SLURM refused the job: {jobs[0].refusal}")
        ids = ",".join(sorted(str(job.job_id) for job in jobs if job.job_id))
        states = _queue_states(ids)
        is_over = states is not None and all(_ENDED.search(state) for state in states)
        # A job that has just reached its time limit is about to be replaced.
        self._empty_looks = self._empty_looks + 1 if is_over else 0
        if self._empty_looks > _MAX_EMPTY_LOOKS:
            raise ServiceError(
                f"SLURM's jobs have ended, and no worker is left ({'; '.join(states or [ids])}). Finished shards are "
                "kept. Each job's slurm-ID.out, or `sacct -j ID`, says why."
            )
        message = "; ".join(states or []) or f"jobs {ids}, which squeue does not show"
        is_due = message != self._last_message or time.monotonic() > self._last_message_at + _REPEAT_SECONDS
        if is_due and not is_over:
            log.info("Waiting for a worker from SLURM: %s", message)
            self._last_message = message
            self._last_message_at = time.monotonic()


def _queue_states(ids: str) -> list[str] | None:
    """Returns each job's id, state, and reason or node. None if squeue cannot say."""
    command = ["squeue", "--noheader", "--jobs", ids, "--format", "%i %T %R"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return None
    if done.returncode and "Invalid job id" not in done.stderr:
        return None
    return done.stdout.strip().splitlines()
