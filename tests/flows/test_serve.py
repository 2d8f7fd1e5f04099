"""One `serve` of a draft: its runs, and what its report says meanwhile."""

import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from tests.support.chat import completion
from tests.support.commands import cli, free_port, serving, status, wait_for
from tests.support.label_studio import values
from tests.support.link import Visitor, served_page
from tests.support.pages import assert_readable
from tests.support.workspaces import CAT, FIXTURES, logged, versions
from visual_explica.core import kept_models
from visual_explica.core.cache import Cache
from visual_explica.core.settings import EncoderConfig
from visual_explica.search import encoders
from visual_explica.search.embedder import Embedder
from visual_explica.serving.builds import Builds
from visual_explica.serving.pulling import pulling
from visual_explica.serving.watcher import Watcher
from visual_explica.workspace.folder import Workspace
from visual_explica_flows import runner
from visual_explica_flows.options import BuildOptions
from visual_explica_flows.runs import run_build
from visual_explica_flows.stages import unrecorded

FLOW = "build-visual-explica"


@dataclass
class Served:
    workspace: Path
    report: str
    api: httpx.Client

    def start_run(self):
        deployment = self.ask("GET", f"/deployments/name/{FLOW}/{FLOW}")["id"]
        return self.ask("POST", f"/deployments/{deployment}/create_flow_run", json={})["id"]

    def ask(self, method, path, **options):
        """Prefect answers 503 while its database is locked."""
        while (reply := self.api.request(method, path, **options)).status_code == 503:
            time.sleep(0.2)
        return reply.raise_for_status().json()

    def wait_for_state(self, run, *states):
        def state():
            found = self.ask("GET", f"/flow_runs/{run}")["state"]
            return found if found["type"] in states else None

        return wait_for(state, states, seconds=180)

    def builder(self):
        """Of the processes that `serve` has spawned, it is the largest."""
        ours = psutil.Process().children(recursive=True)
        [server] = [each for each in ours if "serve" in each.cmdline() and str(self.workspace) in each.cmdline()]
        spawned = [each for each in server.children() if "spawn_main" in " ".join(each.cmdline())]
        return max(spawned, key=lambda each: each.memory_info().rss)


@pytest.fixture(scope="module")
def served(demo_workspace, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    workspace = shutil.copytree(demo_workspace, folder / "ws")
    port = free_port()
    options = {"ready": "Leave this", "log": folder / "log", "environment": {"PREFECT_API_URL": ""}}
    with (
        serving("serve", workspace, "--port", port, **options) as printed,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/api", timeout=60) as api,
    ):
        yield Served(workspace, re.search(r"report is at (\S+)", printed)[1], api)
    assert "Traceback" not in (folder / "log").read_text()


def test_rulings_gather_until_release_is_pressed_and_a_failed_build_is_named(served, browser, tmp_path):
    workspace = served.workspace
    page = browser.new_page()
    page.goto(served.report)
    assert f"visual-explica build {workspace} " in page.locator("#steps").text_content()

    with Workspace(workspace).lock():  # No build can end meanwhile.
        for pair_id in (0, 1):
            page.locator(f"#card-{pair_id}").get_by_text("Drop the pair").click()
        expect(page.locator(".headline")).to_have_text("1 of 4 pairs is ready.")
    wait_for(lambda: status(workspace)["pairs"]["ready"] == 1, "a build")
    assert (status(workspace)["release_is_held"], versions(workspace)) == (True, ["1.0.0"])

    page.locator("#changes").get_by_role("button", name="Release").click()
    page.locator(".asking").get_by_text("Go on").click()
    expect(page.locator("#changes")).to_contain_text("The latest release is 2.0.0.")
    expect(page.locator(".building")).to_be_hidden()
    page.screenshot(path=tmp_path / "released.png")

    pairs = workspace / "sample/pairs.csv"
    pairs.rename(pairs.with_name("away"))
    failed = served.wait_for_state(served.start_run(), "FAILED", "COMPLETED")
    assert "pairs.csv" in failed["message"]
    expect(page.locator(".building")).to_contain_text(re.compile("The last build failed.*pairs.csv", re.S))
    assert_readable(page, tmp_path / "failed")

    page.locator("#card-1").get_by_text("Undo the drop").click()
    expect(page.locator(".headline")).to_have_text("2 of 4 pairs are ready.")
    pairs.with_name("away").rename(pairs)
    served.wait_for_state(served.start_run(), "COMPLETED")  # A run that someone starts is a `build`.
    expect(page.locator(".building")).to_be_hidden()
    assert versions(workspace) == ["1.0.0", "2.0.0", "2.1.0"]


def test_runs_share_a_process_until_one_is_cancelled_or_crashes(served):
    served.wait_for_state(served.start_run(), "COMPLETED")
    builder = served.builder()
    run = served.start_run()
    served.wait_for_state(run, "COMPLETED")
    assert served.builder() == builder
    only = {"flow_runs": {"id": {"any_": [run]}}}
    wait_for(lambda: served.ask("POST", "/task_runs/count", json=only) > 15, "its tasks")

    with Workspace(served.workspace).lock():  # This keeps each run waiting.
        served.wait_for_state(run := served.start_run(), "RUNNING")
        served.ask("POST", f"/flow_runs/{run}/set_state", json={"state": {"type": "CANCELLING"}})
        served.wait_for_state(run, "CANCELLED")
        assert not builder.is_running()
        states = served.ask("GET", "/flow_run_states/", params={"flow_run_id": run})
        assert "CRASHED" not in [state["type"] for state in states]
        served.wait_for_state(run := served.start_run(), "RUNNING")
        served.builder().kill()
        assert "memory may have run out" in served.wait_for_state(run, "CRASHED")["message"]
    served.wait_for_state(served.start_run(), "COMPLETED")


def test_settings_that_cannot_be_parsed_fail_a_build_and_mending_them_starts_another(served):
    def failure():
        return httpx.get(served.report.replace("report.html", "state")).json()["notice"] or None

    settings = Workspace(served.workspace).config_file
    sound = settings.read_text()
    settings.write_text(sound + "\n[review")
    served.wait_for_state(served.start_run(), "FAILED")
    assert settings.name in wait_for(failure, "the failure")
    log = served.workspace.with_name("log")
    wait_for(lambda: re.search(f"The build failed: .*{settings.name}", log.read_text()), "the printed line")
    settings.write_text(sound)
    wait_for(lambda: failure() is None, "another build")


def test_a_kept_encoder_is_loaded_once_until_the_settings_change(cheap_encoder, tmp_path, monkeypatch):
    loads = []
    load_encoder = encoders.load_encoder
    monkeypatch.setattr(encoders, "load_encoder", lambda *arguments: loads.append(1) or load_encoder(*arguments))
    monkeypatch.setattr(kept_models, "_models", None)

    def loads_after_a_run():
        Embedder(EncoderConfig(model=str(cheap_encoder)), tmp_path, Cache(None)).embed_texts(["a cat"])
        return len(loads)

    assert [loads_after_a_run(), loads_after_a_run()] == [1, 2]
    for settings, total in (("these", 3), ("these", 3), ("others", 4)):
        kept_models.keep_models(settings)
        assert loads_after_a_run() == total


def test_mended_settings_start_a_build_only_after_one_has_failed(workspace):
    opened = Workspace(workspace)
    watcher = Watcher(opened, at_once=False)
    for failure in (None, "A setting is wrong."):
        watcher.note_build(failure)
        assert not watcher.is_due()
        opened.config_file.write_text(opened.config_file.read_text() + "\n")
        assert watcher.is_due() == bool(failure)


def test_serving_begins_again_after_an_error_of_prefects(workspace, monkeypatch, capsys):
    errors = [KeyboardInterrupt(), httpx.ReadTimeout("silent"), httpx.ConnectError("refused")]

    def register(*_):
        raise errors.pop()

    monkeypatch.setattr(runner, "register", register)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    builds = Builds()
    with pytest.raises(KeyboardInterrupt):
        runner.Runner(Workspace.open(workspace), None, builds, None).serve(FLOW, None)
    assert capsys.readouterr().out.count("Builds wait until it answers again") == 2
    assert "ReadTimeout" in builds.failure


def test_a_reported_picture_leaves_the_tasks_while_a_build_hangs(workspace, lead, capsys):
    cli("build", workspace)
    task = lead.task(workspace, CAT)
    reported = values(task)[0]
    address = task["data"]["options"][0]["html"].split('"')[1]
    assert lead.http.get(address).is_success
    opened = Workspace(workspace)
    with opened.lock(), pulling(opened, Builds(is_running=True)):
        lead.answer(task, 1, report=0)
        wait_for(lambda: not any(reported in values(each) for each in lead.tasks(workspace)), "the picture to go", 60)
        wait_for(lambda: not lead.http.get(address).is_success, "its file to go", 60)
    assert "An annotator has reported a picture" in capsys.readouterr().out
    cli("build", workspace)
    assert [record["reported"] for record in logged(workspace)] == [[reported]]


def test_a_complete_study_is_released_although_rulings_are_gathering(tmp_path, chat):
    chat.answer = lambda _: completion("No")
    workspace = shutil.copytree(FIXTURES / "generated-format-1", tmp_path / "ws")
    shutil.rmtree(workspace / "releases/1.0.1")
    with served_page(workspace) as (link, _):
        Visitor(workspace, link, "the-last").agree().finish()
    assert Watcher(Workspace(workspace), at_once=False).is_due()
    options = BuildOptions(hold_votes=True, hold_rulings=True)
    cli("approve", workspace, CAT)
    assert run_build(workspace, unrecorded, options).study.is_released
    cli("drop", workspace, 0)
    assert run_build(workspace, unrecorded, options).release_is_held
