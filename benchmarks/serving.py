"""What a team waits for on 400 pairs under `serve --label-studio`. The answers are scripted."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import httpx
from playwright.sync_api import sync_playwright

from benchmarks.commands import INPUTS, report_times
from benchmarks.shared import ROUNDS, SCRATCH, command, figure, in_turn, seconds

WORKSPACE = SCRATCH / "serving"
_LEFT_OPEN = 80
# Until the last build has ended, and any that it set off.
_SETTLE_SECONDS = 15


def main() -> None:
    for name in ("label-studio", "annotations", "releases"):
        shutil.rmtree(WORKSPACE / name, ignore_errors=True)
    command("build", WORKSPACE, *INPUTS, "--review", "label-studio")
    with _serving() as http:
        _wait(lambda: _status()["label_studio_url"])
        tasks = http.get("/api/tasks/", params={"project": 1, "page_size": 1000}).json()["tasks"]
        _measure(f"{len(tasks)} open tasks", http, tasks[:ROUNDS])
        picked = []
        for task in tasks[ROUNDS:-_LEFT_OPEN]:
            offered = task["data"]["offer"]["offered"]
            picked.append(next((each for each in offered if each not in picked), offered[0]))
            _answer(http, task, picked[-1])
        _wait(lambda: _status()["review"]["answers"]["pick"] == len(picked))
        _measure(f"{len(tasks) - _LEFT_OPEN} answers", http, tasks[-ROUNDS:])


def _measure(case: str, http: httpx.Client, tasks: list[dict]) -> None:
    def search_again(task: dict) -> float:
        time.sleep(_SETTLE_SECONDS)
        _answer(http, task, "none", words := f"a photo of number {time.time_ns()}")
        newest = {"project": 1, "page_size": 5, "include": "data", "query": json.dumps({"ordering": ["-tasks:id"]})}
        return seconds(partial(_wait, lambda: words in http.get("/api/tasks/", params=newest).text))

    report_times(f"With {case}, a typed search is back after", list(map(search_again, tasks)))
    time.sleep(_SETTLE_SECONDS)
    report_times("    an unchanged build", *in_turn(partial(command, "build", WORKSPACE)))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context(offline=True).new_page()

        def open_and_search() -> None:
            page.goto("about:blank")
            page.goto((WORKSPACE / "report.html").as_uri())
            page.fill("[name=words]", "pair 399")
            page.locator("output", has_text="1 of 400").wait_for()

        report_times("    opening the report and searching it", *in_turn(open_and_search))
    figure("    its size", f"{(WORKSPACE / 'report.html').stat().st_size / 1e6:.1f} MB")


@contextmanager
def _serving() -> Iterator[httpx.Client]:
    with ExitStack() as probes:
        ports = [str(probes.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]) for _ in "ab"]
    line = [sys.executable, "-m", "visual_explica_flows.cli", "serve", str(WORKSPACE), "--label-studio"]
    line += ["--port", ports[0], "--label-studio-port", ports[1]]
    with subprocess.Popen(
        line, env=os.environ | {"PREFECT_HOME": str(SCRATCH / "prefect")}, stdout=subprocess.PIPE
    ) as run:
        try:
            next(each for each in run.stdout if b"Leave this running" in each)
            login = json.loads((WORKSPACE / "label-studio/login.json").read_text())
            yield httpx.Client(base_url=login["url"], headers={"Authorization": f"Token {login['token']}"}, timeout=120)
        finally:
            run.terminate()
            run.communicate()


def _answer(http: httpx.Client, task: dict, choice: str, words: str | None = None) -> None:
    said = [("pick", "choices", {"choices": [choice]}), *([("query", "textarea", {"text": [words]})] if words else [])]
    result = [{"from_name": name, "to_name": "sentence", "type": kind, "value": value} for name, kind, value in said]
    http.post(f"/api/tasks/{task['id']}/annotations/", json={"result": result}).raise_for_status()


def _status() -> dict:
    return json.loads((WORKSPACE / "status.json").read_text())


def _wait(condition: Callable[[], object]) -> None:
    while not condition():
        time.sleep(0.5)
