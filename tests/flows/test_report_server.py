"""The report's server admits its own page, and nothing else."""

import httpx
import pytest

from tests.support.workspaces import CAT, logged
from visual_explica.web.lead_server import report_server
from visual_explica.workspace.folder import Workspace


@pytest.fixture
def served(workspace):
    with (
        report_server(Workspace(workspace), 0) as url,
        httpx.Client(base_url=url.rpartition("/")[0], timeout=120) as http,
    ):
        yield http


def test_only_the_report_and_its_pictures_are_served_and_only_with_the_token(served, workspace):
    preview = next(workspace.glob("images/previews/*")).relative_to(workspace).as_posix()
    assert [served.get(name).status_code for name in ("report.html", preview)] == [200, 200]
    for name in ("status.json", "visual-explica.toml", "images/previews/..%2F..%2Fstatus.json"):
        assert served.get(name).status_code == 404
    assert served.get(served.base_url.join("/guess/report.html")).status_code == 403
    assert served.get("report.html", headers={"Host": "elsewhere.example"}).status_code == 403


def test_a_click_is_logged_while_a_build_runs_and_another_sites_request_is_not(served, workspace):
    words = ["settle", "--exclude", "--", CAT]
    for headers in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Content-Type": "text/plain"}):
        assert served.post("actions", json=words, headers=headers).status_code == 403
    assert served.post(served.base_url.join("/guess/actions"), json=words).status_code == 403
    for other in (["build"], [], {"a": 1}, ["ban", "\0"]):
        assert served.post("actions", json=other).status_code == 400
    assert "No selected pair" in served.post("actions", json=["reopen", "--", "$(nothing)"]).json()["message"]
    assert not (workspace / "annotations/decisions.jsonl").exists()
    with Workspace(workspace).lock():
        assert served.post("actions", json=words).status_code == 200
    assert [(each["kind"], each["sentence"]) for each in logged(workspace)] == [("exclude", CAT)]
