"""Two workspaces that are served at once."""

import re
from contextlib import ExitStack

import httpx
import prefect
import pytest

from tests.support.commands import free_port, serving
from tests.support.workspaces import copy_workspace
from visual_explica.workspace.folder import Workspace
from visual_explica_flows import deployment

FLOW = "build-visual-explica"


@pytest.fixture
def workspaces(workspace, tmp_path):
    return [workspace, copy_workspace(workspace, tmp_path / "second")]


def served_workspace(api, name):
    return httpx.get(f"{api}/deployments/name/{FLOW}/{name}").json()["parameters"]["workspace"]


def test_two_serves_of_one_user_each_have_the_documented_deployment(workspaces, tmp_path):
    environment = {"PREFECT_HOME": str(tmp_path / "prefect"), "PREFECT_API_URL": ""}
    apis = []
    with ExitStack() as running:
        for number, root in enumerate(workspaces):
            port = free_port()
            options = {"ready": "Leave this", "log": tmp_path / f"{number}.log", "environment": environment}
            printed = running.enter_context(serving("serve", root, "--port", port, "--no-watch", **options))
            assert f"run {FLOW}/{FLOW} --watch" in printed
            apis.append(f"http://127.0.0.1:{port}/api")
        assert [served_workspace(api, FLOW) for api in apis] == [str(root) for root in workspaces]


def test_on_a_shared_server_the_second_gets_its_own_name_until_the_first_has_ended(workspaces, prefect_api):
    first, second = map(Workspace.open, workspaces)
    api = prefect.settings.PREFECT_API_URL.value()
    with deployment.claimed_name(first) as first_name, deployment.claimed_name(second) as second_name:
        assert first_name == FLOW
        assert re.fullmatch(rf"{FLOW}-\w{{8}}", second_name)
        served = [served_workspace(api, name) for name in (first_name, second_name)]
        assert served == [str(first.root), str(second.root)]
    with deployment.claimed_name(second) as name:
        assert (name, served_workspace(api, FLOW)) == (FLOW, str(second.root))
