"""Executes the deployment's runs one at a time, all in one process.

Prefect's own runner starts a process for each run, which would load every library and model again.
"""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from uuid import UUID

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.responses import SetStateStatus
from prefect.exceptions import PrefectException
from prefect.states import Cancelled, Crashed, Pending

from visual_explica.core.warm_process import ProcessEndedError, WarmProcess
from visual_explica.recipes.workspaces import saved_status
from visual_explica.serving.builds import Builds
from visual_explica.serving.watcher import Watcher
from visual_explica.workspace.folder import Workspace
from visual_explica_flows.deployment import register, run_parameters

_TICK_SECONDS = 0.1
_POLL_SECONDS = 1
_RETRY_SECONDS = 5
_PREFECT_ERRORS = (httpx.HTTPError, PrefectException)


class Runner:
    """Starts a run whenever the `watcher` has news, and executes it and all others in the `builder`.

    It keeps `builds` up to date for the report.
    """

    def __init__(self, workspace: Workspace, builder: WarmProcess, builds: Builds, watcher: Watcher | None) -> None:
        self._workspace = workspace
        self._builder = builder
        self._builds = builds
        self._watcher = watcher

    def serve(self, name: str, every: timedelta | None) -> None:
        """Blocks until interrupted. If Prefect fails, it begins again, so that the annotators can go on meanwhile."""
        last_cause = ""
        while True:
            try:
                with get_client(sync_client=True) as client:
                    self._take_runs(client, register(self._workspace, name, every))
            except _PREFECT_ERRORS as error:
                cause = type(error).__name__
            self._builds.failure = f"Prefect has failed ({cause}). Builds wait until it answers again. Nothing is lost."
            if cause != last_cause:
                print(self._builds.failure, flush=True)
            last_cause = cause
            time.sleep(_RETRY_SECONDS)

    def _take_runs(self, client: SyncPrefectClient, deployment_id: UUID) -> None:
        self._builds.failure = None
        next_poll = 0.0
        while True:
            if time.monotonic() >= next_poll:
                due = client.get_scheduled_flow_runs_for_deployments([deployment_id], datetime.now(UTC), limit=1)
                next_poll = time.monotonic() + _POLL_SECONDS
                for scheduled in due:
                    self._build(client, scheduled.id)
            request = self._builds.release_request
            is_due = self._watcher is not None and self._watcher.is_due()
            if not (request or is_due):
                time.sleep(_TICK_SECONDS)
                continue
            parameters = run_parameters(self._workspace) | {"hold_rulings": not request}
            parameters["partial"] = bool(request and request.partial)
            self._build(client, client.create_flow_run_from_deployment(deployment_id, parameters=parameters).id)
            if self._builds.release_request is request and not self._was_overtaken():
                self._builds.release_request = None

    def _was_overtaken(self) -> bool:
        """Says whether the last build wrote no release only because decisions came in meanwhile."""
        status = saved_status(self._workspace)
        is_behind = status.decisions != self._workspace.decisions_size()
        return is_behind and not status.release and not self._builds.failure

    def _build(self, client: SyncPrefectClient, run_id: UUID) -> None:
        """Executes a run, and tells the watcher how it has ended, whoever started it."""
        self._builds.runs += 1
        self._builds.is_running = True
        try:
            self._execute(client, run_id)
        finally:
            self._builds.is_running = False
        if self._watcher:
            self._watcher.note_build(self._builds.failure)

    def _execute(self, client: SyncPrefectClient, run_id: UUID) -> None:
        """Executes a run, unless another process has taken it. However it ends, its state then says so."""
        if client.set_flow_run_state(run_id, Pending()).status is not SetStateStatus.ACCEPT:
            return
        was_cancelled = False

        def is_cancelled() -> bool:
            nonlocal was_cancelled
            with suppress(*_PREFECT_ERRORS):
                state = client.read_flow_run(run_id).state
                was_cancelled = bool(state and (state.is_cancelling() or state.is_cancelled()))
            return was_cancelled

        try:
            crash = self._builder.call(run_id, should_stop=is_cancelled)
        except ProcessEndedError as error:
            crash = str(error)
        except KeyboardInterrupt:
            self._builder.close()
            with suppress(*_PREFECT_ERRORS):
                client.set_flow_run_state(run_id, Crashed(message="`serve` was stopped."))
            raise
        if was_cancelled:
            client.set_flow_run_state(run_id, Cancelled(message="It was cancelled in Prefect."), force=True)
        elif crash:
            client.set_flow_run_state(run_id, Crashed(message=crash))
        self._builds.failure = _failure(client, run_id)


def _failure(client: SyncPrefectClient, run_id: UUID) -> str | None:
    """Returns why a run has not completed, without Prefect's words before the error's own."""
    state = client.read_flow_run(run_id).state
    if not state or state.is_completed():
        return None
    return (state.message or state.name or "").rpartition("Error: ")[2]
