"""Serves the build flow as a Prefect deployment."""

import os
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, cast
from uuid import UUID

from visual_explica.core.errors import ServiceError
from visual_explica.core.files import digest
from visual_explica.core.progress import NO_BARS
from visual_explica.core.servers import LOOPBACK, answers, require_free_port, running
from visual_explica.core.workspace import Workspace
from visual_explica_flows.launching import reload_prefect_settings

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient

_POLL_SECONDS = 0.5
_RETRY_SECONDS = 5
# If two processes claim one name at once, both have written their claim after this long, and the later one stands.
_CLAIM_SECONDS = 1.5
# This tag marks a deployment whose `serve` has ended.
_NOT_SERVED = "not-served"
_LONG_AGO = timedelta(minutes=5)


@contextmanager
def prefect_server(workspace: Workspace, port: int) -> Iterator[str]:
    """Yields the API's address: the one in PREFECT_API_URL, or that of a server started here."""
    _quieten_runs()
    os.environ.setdefault("PREFECT_RUNNER_POLL_FREQUENCY", "1")  # A run would otherwise wait up to ten seconds.
    url = os.environ.get("PREFECT_API_URL")
    if url:
        reload_prefect_settings()
        if not os.environ.get("PREFECT_API_KEY") and not answers(f"{url.rstrip('/')}/health"):
            raise ServiceError(f"No Prefect server answers at {url}. Start it, or unset PREFECT_API_URL to get one.")
        yield url
        return
    require_free_port(port)
    url = f"http://{LOOPBACK}:{port}/api"
    os.environ["PREFECT_API_URL"] = url
    reload_prefect_settings()
    # With leases in memory, a restarted server would cancel the running build.
    variables = {"PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem"}
    # Each workspace has its own database. A copy of a workspace gets another, without the original's queued runs.
    home = workspace.cache.with_name(f"prefect-{digest(str(workspace.root))[:8]}")
    home.mkdir(parents=True, exist_ok=True)
    variables["PREFECT_HOME"] = str(home)
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", LOOPBACK, "--port", str(port)]
    log_file = workspace.cache.with_name("prefect-server.log")
    with running("The Prefect server", command, variables, f"{url}/health", log_file):
        yield url


def _quieten_runs() -> None:
    """Keeps runs from printing, so that the links stay in view. Prefect's own pages still get every line."""
    os.environ[NO_BARS] = "1"
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")


def run_deployment_once(workspace: Workspace, name: str) -> str | None:
    """Waits for the run, and returns why it failed, if it did."""
    import httpx
    from prefect.client.orchestration import get_client
    from prefect.exceptions import PrefectException

    from visual_explica_flows.flow import FLOW_NAME

    try:
        with get_client(sync_client=True) as client:
            deployment = client.read_deployment_by_name(f"{FLOW_NAME}/{name}").id
            run = client.create_flow_run_from_deployment(deployment, parameters=_parameters(workspace))
            while not (run.state and run.state.is_final()):
                time.sleep(_POLL_SECONDS)
                run = client.read_flow_run(run.id)
    except (httpx.HTTPError, PrefectException) as error:
        return f"Prefect does not answer as it should ({type(error).__name__})."
    return None if run.state.is_completed() else (run.state.message or run.state.name or "").rpartition("Error: ")[2]


def _parameters(workspace: Workspace) -> dict[str, object]:
    """Returns a run's parameters. Votes are held, or each answer of a study would get a release of its own."""
    return {"workspace": str(workspace.root), "hold_votes": True}


@contextmanager
def claimed_name(workspace: Workspace) -> Iterator[str]:
    """Registers the workspace's deployment, and yields its name.

    That is the flow's own name, unless another workspace is served under it on the same server. Two processes that
    served one deployment would take each other's runs.
    """
    import httpx
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.actions import DeploymentUpdate
    from prefect.exceptions import PrefectException

    from visual_explica_flows.flow import FLOW_NAME

    own_name = f"{FLOW_NAME}-{digest(_description(workspace))[:8]}"
    try:
        with get_client(sync_client=True) as client:
            name = FLOW_NAME if _claim(client, workspace, FLOW_NAME) else own_name
            deployment_id = _register(workspace, name)
    except (httpx.HTTPError, PrefectException) as error:
        raise ServiceError(f"Prefect did not take the deployment ({type(error).__name__}). Try again.") from error
    try:
        yield name
    finally:
        with suppress(httpx.HTTPError, PrefectException), get_client(sync_client=True) as client:
            client.update_deployment(deployment_id, DeploymentUpdate(tags=[_NOT_SERVED]))


def _claim(client: "SyncPrefectClient", workspace: Workspace, name: str) -> bool:
    """Takes a name for this workspace, unless it is in use. Returns whether it did."""
    from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
    from prefect.exceptions import ObjectNotFound

    from visual_explica_flows.flow import FLOW_NAME

    with suppress(ObjectNotFound):
        present = client.read_deployment_by_name(f"{FLOW_NAME}/{name}")
        if present.description == _description(workspace) and _NOT_SERVED not in present.tags:
            return True
        last_sign_of_life = max(filter(None, (present.last_polled, present.updated, present.created)))
        is_abandoned = present.paused and datetime.now(UTC) - last_sign_of_life > _LONG_AGO
        if _NOT_SERVED not in present.tags and not is_abandoned:
            return False
        if present.description != _description(workspace):  # The runs that still wait are for the other workspace.
            its_runs = DeploymentFilter.model_validate({"id": {"any_": [present.id]}})
            waiting = FlowRunFilter.model_validate({"state": {"type": {"any_": ["SCHEDULED"]}}})
            for run in client.read_flow_runs(deployment_filter=its_runs, flow_run_filter=waiting):
                client.delete_flow_run(run.id)
    _register(workspace, name)
    time.sleep(_CLAIM_SECONDS)
    return client.read_deployment_by_name(f"{FLOW_NAME}/{name}").description == _description(workspace)


def _description(workspace: Workspace) -> str:
    """Returns the deployment's description, which tells whose it is."""
    return f"Builds {workspace.root} on {socket.gethostname()}."


def _deployment_options(workspace: Workspace, name: str) -> dict[str, Any]:
    from prefect.types.entrypoint import EntrypointType

    return {
        "name": name,
        "description": _description(workspace),
        "parameters": _parameters(workspace),
        "tags": [],
        "entrypoint_type": EntrypointType.MODULE_PATH,
    }


def _register(workspace: Workspace, name: str) -> UUID:
    from visual_explica_flows.flow import build_visual_explica

    deployment: Any = build_visual_explica.to_deployment(**_deployment_options(workspace, name))
    return cast(UUID, deployment.apply())


def serve_deployment(workspace: Workspace, name: str, every: timedelta | None) -> None:
    """Blocks until interrupted. If Prefect fails, it begins again, so that the annotators can go on meanwhile."""
    from visual_explica_flows.flow import build_visual_explica

    on_termination = signal.getsignal(signal.SIGTERM)
    last_cause = ""
    while True:
        try:
            # With a limit of one, a second run queues instead of failing on the workspace's lock.
            options = _deployment_options(workspace, name)
            build_visual_explica.serve(**options, interval=every, limit=1, print_starting_message=False)
        except Exception as error:  # noqa: BLE001 - Prefect's runner raises errors of many kinds, and exception groups.
            cause = type(error).__name__
        else:
            return
        signal.signal(signal.SIGTERM, on_termination)  # The runner has left its own handler.
        if cause != last_cause:
            print(f"Prefect has failed ({cause}). Builds wait until it answers again. Nothing is lost.", flush=True)
        last_cause = cause
        time.sleep(_RETRY_SECONDS)
