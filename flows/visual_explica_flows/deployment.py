"""Serves the build flow as a Prefect deployment."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from visual_explica.core.errors import ServiceError
from visual_explica.core.servers import LOOPBACK, answers, require_free_port, running
from visual_explica.core.workspace import Workspace


@contextmanager
def prefect_server(workspace: Workspace, port: int) -> Iterator[str]:
    """Yields the API's address: the one in PREFECT_API_URL, or that of a server started here.

    Enter this before importing Prefect, which reads its settings once.
    """
    if url := os.environ.get("PREFECT_API_URL"):
        if not os.environ.get("PREFECT_API_KEY") and not answers(f"{url.rstrip('/')}/health"):
            raise ServiceError(f"No Prefect server answers at {url}. Start it, or unset PREFECT_API_URL to get one.")
        yield url
        return
    require_free_port(port)
    url = os.environ["PREFECT_API_URL"] = f"http://{LOOPBACK}:{port}/api"
    # With leases in memory, a restarted server would cancel the running build.
    leases = {"PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem"}
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", LOOPBACK, "--port", str(port)]
    log = workspace.cache.with_name("prefect-server.log")
    with running("The Prefect server", command, leases, f"{url}/health", log):
        yield url


def serve_deployment(workspace: Workspace, every: timedelta | None) -> None:
    """Blocks until interrupted."""
    from prefect.types.entrypoint import EntrypointType

    from visual_explica_flows.flow import FLOW_NAME, build_visual_explica

    build_visual_explica.serve(
        name=FLOW_NAME,
        parameters={"workspace": str(workspace.root)},
        interval=every,
        # A second run queues instead of failing on the workspace's lock.
        limit=1,
        entrypoint_type=EntrypointType.MODULE_PATH,
        print_starting_message=False,
    )
