"""Starts Prefect's server, and registers the build flow as a deployment. `runner.py` executes its runs."""

import os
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
from visual_explica.workspace.folder import Workspace
from visual_explica_flows.launching import prefect_api_url, reload_prefect_settings

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient

# If two processes claim one name at once, both have written their claim after this long, and the later one stands.
_CLAIM_SECONDS = 1.5
# This tag marks a deployment whose `serve` has ended.
_NOT_SERVED = "not-served"
_LONG_AGO = timedelta(minutes=5)


def choose_server(port: int) -> bool:
    """Points this process, and those that it starts, at a server. Returns whether that has yet to be started.

    It is the one that Prefect's settings name, or else one at this port.
    """
    _quieten_runs()
    url = prefect_api_url()
    if not url:
        require_free_port(port)
    elif not _has_api_key() and not answers(f"{url.rstrip('/')}/health"):
        raise ServiceError(
            f"No Prefect server answers at {url}. Start it, or unset PREFECT_API_URL to get one. "
            "`prefect config view` says where that is set."
        )
    os.environ["PREFECT_API_URL"] = url or f"http://{LOOPBACK}:{port}/api"
    reload_prefect_settings()
    return not url


def _has_api_key() -> bool:
    from prefect.settings import Settings

    return bool(Settings().api.key)


@contextmanager
def prefect_server(workspace: Workspace, port: int) -> Iterator[None]:
    """Runs the workspace's own server meanwhile."""
    # With leases in memory, a restarted server would cancel the running build.
    variables = {"PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem"}
    # Each workspace has its own database. A copy of a workspace gets another, without the original's queued runs.
    home = workspace.cache.with_name(f"prefect-{digest(str(workspace.root))[:8]}")
    home.mkdir(parents=True, exist_ok=True)
    variables["PREFECT_HOME"] = str(home)
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", LOOPBACK, "--port", str(port)]
    log_file = workspace.cache.with_name("prefect-server.log")
    with running("The Prefect server", command, variables, f"http://{LOOPBACK}:{port}/api/health", log_file):
        yield


def _quieten_runs() -> None:
    """Keeps runs from printing, so that the links stay in view. Prefect's own pages still get every line."""
    os.environ[NO_BARS] = "1"
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")


def run_parameters(workspace: Workspace) -> dict[str, object]:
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
            deployment_id = register(workspace, name)
    except (httpx.HTTPError, PrefectException) as error:
        raise ServiceError(f"Prefect did not take the deployment ({type(error).__name__}). Try again.") from error
    try:
        yield name
    finally:
        with suppress(httpx.HTTPError, PrefectException), get_client(sync_client=True) as client:
            client.update_deployment(deployment_id, DeploymentUpdate(tags=[_NOT_SERVED]))
            client.pause_deployment(deployment_id)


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
    register(workspace, name)
    time.sleep(_CLAIM_SECONDS)
    return client.read_deployment_by_name(f"{FLOW_NAME}/{name}").description == _description(workspace)


def _description(workspace: Workspace) -> str:
    """Returns the deployment's description, which tells whose it is."""
    return f"Builds {workspace.root} on {socket.gethostname()}."


def register(workspace: Workspace, name: str, every: timedelta | None = None) -> UUID:
    """Makes or updates the deployment, and returns its id. With `every`, Prefect schedules runs at that interval."""
    from prefect.schedules import Interval
    from prefect.types.entrypoint import EntrypointType

    from visual_explica_flows.flow import build_visual_explica

    deployment: Any = build_visual_explica.to_deployment(
        name,
        description=_description(workspace),
        parameters=run_parameters(workspace),
        tags=[],
        schedules=[Interval(every, parameters=run_parameters(workspace) | {"hold_rulings": True})] if every else [],
        paused=False,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    return cast(UUID, deployment.apply())
