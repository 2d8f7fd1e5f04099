"""Serves the build flow as a Prefect deployment."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING
from uuid import UUID

from visual_explica.core.errors import ServiceError
from visual_explica.core.progress import NO_BARS
from visual_explica.core.servers import LOOPBACK, answers, require_free_port, running
from visual_explica.core.workspace import Workspace
from visual_explica_flows.launching import reload_prefect_settings

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient

_POLL_SECONDS = 0.5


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
    leases = {"PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem"}
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", LOOPBACK, "--port", str(port)]
    log = workspace.cache.with_name("prefect-server.log")
    with running("The Prefect server", command, leases, f"{url}/health", log):
        yield url


def _quieten_runs() -> None:
    """Keeps runs from printing, so that the links stay in view. Prefect's own pages still get every line."""
    os.environ[NO_BARS] = "1"
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")


def run_deployment_once(workspace: Workspace) -> str | None:
    """Waits for the run, and returns why it failed, if it did."""
    import httpx
    from prefect.client.orchestration import get_client
    from prefect.exceptions import ObjectNotFound

    from visual_explica_flows.flow import FLOW_NAME

    try:
        with get_client(sync_client=True) as client:
            deployment = _await_deployment(client, f"{FLOW_NAME}/{FLOW_NAME}")
            # Until it is served again, the deployment may still name another workspace.
            run = client.create_flow_run_from_deployment(deployment, parameters=_parameters(workspace))
            while not (run.state and run.state.is_final()):
                time.sleep(_POLL_SECONDS)
                run = client.read_flow_run(run.id)
    except (httpx.HTTPError, ObjectNotFound) as error:
        return f"Prefect does not answer as it should ({type(error).__name__})."
    return None if run.state.is_completed() else (run.state.message or run.state.name or "").rpartition("Error: ")[2]


def _parameters(workspace: Workspace) -> dict[str, object]:
    """Otherwise each answer of a study would get a release of its own."""
    return {"workspace": str(workspace.root), "hold_votes": True}


def _await_deployment(client: "SyncPrefectClient", name: str) -> UUID:
    """It is made by another thread, at about the same time."""
    from prefect.exceptions import ObjectNotFound

    while True:
        with suppress(ObjectNotFound):
            return client.read_deployment_by_name(name).id
        time.sleep(_POLL_SECONDS)


def serve_deployment(workspace: Workspace, every: timedelta | None) -> None:
    """Blocks until interrupted."""
    from prefect.types.entrypoint import EntrypointType

    from visual_explica_flows.flow import FLOW_NAME, build_visual_explica

    build_visual_explica.serve(
        name=FLOW_NAME,
        parameters=_parameters(workspace),
        interval=every,
        # A second run queues instead of failing on the workspace's lock.
        limit=1,
        entrypoint_type=EntrypointType.MODULE_PATH,
        print_starting_message=False,
    )
