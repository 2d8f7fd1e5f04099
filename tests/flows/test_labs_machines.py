"""Proxies, a hub out of reach, and commands that are killed."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import suppress

import psutil
import pytest
from aiohttp import web

from benchmarks.mock_web import mock_web
from tests.support.commands import PROGRAMS, free_port, wait_for
from tests.support.workspaces import data_hashes
from visual_explica.core.errors import ServiceError
from visual_explica.core.models import hub_revision


def test_a_new_workspace_builds_behind_a_proxy_that_leads_nowhere(demo_workspace, tmp_path):
    """The models are in the cache, and the hub can be reached only through the proxy."""

    async def dead_end(_request):
        return web.Response(status=503)

    with mock_web(dead_end) as proxy:
        environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        environment |= {"HTTP_PROXY": proxy.origins[0], "HF_ENDPOINT": "http://hub.invalid"}
        done = subprocess.run(
            [PROGRAMS / "visual-explica", "demo", tmp_path / "ws"], env=environment, capture_output=True
        )
    assert done.returncode == 0, done.stderr.decode()
    assert proxy.requests == {"/": 1}
    assert data_hashes(tmp_path / "ws/releases/1.0.0") == data_hashes(demo_workspace / "releases/1.0.0")


@pytest.mark.slow
def test_a_model_that_is_not_cached_says_that_the_hub_is_out_of_reach(monkeypatch):
    monkeypatch.setattr("visual_explica.core.models._HUB_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(ServiceError, match=r"not in the cache, and .* does not answer"):
            hub_revision("nobody/nothing", "config.json")


@pytest.mark.parametrize("command", ["serve", "build", "label-studio"])
def test_a_killed_command_leaves_no_process(workspace, tmp_path, command):
    shutil.rmtree(workspace / "index")  # A build starts a server only to index on a cluster.
    options = ["--set", "compute.cluster=local"] if command == "build" else ["--port", str(free_port())]
    environment = os.environ | {"PREFECT_HOME": str(tmp_path / "prefect")}
    run = psutil.Popen(
        [PROGRAMS / "visual-explica", command, workspace, *options], env=environment, stderr=subprocess.DEVNULL
    )

    def server_has_started():
        with suppress(psutil.Error):
            lines = [each.cmdline() for each in run.children(recursive=True)]
            return any("--port" in line and line != run.cmdline() for line in lines)

    wait_for(server_has_started, "its server")
    children = run.children(recursive=True)
    run.send_signal(signal.SIGKILL)
    run.wait()
    wait_for(lambda: not any(map(is_alive, children)), "its processes to end", 60)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
