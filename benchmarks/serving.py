"""What a team waits for on 400 pairs under `serve`. The answers and the clicks are scripted."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from benchmarks.commands import INPUTS, report_times
from benchmarks.shared import ROUNDS, SCRATCH, command, figure, in_turn

WORKSPACE = SCRATCH / "serving"
_LEFT_OPEN = 80
_QUIET_SECONDS = 3
_IDLE_PERCENT = 25
_LOG = WORKSPACE / "annotations/decisions.jsonl"
_OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
# Each finds other photos, some of which have yet to be screened.
_TOPICS = [
    f"{thing} {place}"
    for place in ("in the snow", "at night", "near water", "in a city", "in a field")
    for thing in ("a bird", "a train", "a butterfly", "a child", "a boat", "an insect", "a tower")
]
# These time a click inside the page, up to the frame that shows its result.
_UNTIL = """const until = async test => {
  const start = performance.now();
  do await new Promise(requestAnimationFrame); while (!test());
  return (performance.now() - start) / 1000;
};
const asking = document.querySelector(".asking");"""
_CLICK = f"""async button => {{ {_UNTIL}
  const toast = document.querySelector(".toast");
  toast.hidden = true;
  button.click();
  const cost = await until(() => asking.open || !toast.hidden);
  if (!asking.open) return [cost, cost];
  asking.close("yes");
  return [cost, await until(() => !toast.hidden)];
}}"""
_DROP = f"""async () => {{ {_UNTIL}
  await until(() => document.body.ariaBusy === "false");
  const key = () => document.querySelector("[data-card]")?.dataset.card;
  const before = key();
  document.querySelector("[data-key=d]").click();
  return until(() => (asking.open && asking.close("yes"), key() !== before));
}}"""


def main() -> None:
    for name in ("label-studio", "annotations", "releases"):
        shutil.rmtree(WORKSPACE / name, ignore_errors=True)
    command("build", WORKSPACE, *INPUTS, "--review", "auto", "--accept-loss")
    with serving(WORKSPACE) as report:
        time_clicks("In a draft", report)
    shutil.rmtree(WORKSPACE / "annotations")
    command("build", WORKSPACE, "--review", "label-studio", "--accept-loss")
    with serving(WORKSPACE, "--label-studio", "--label-studio-port", _free_port()) as report:
        login = json.loads((WORKSPACE / "label-studio/login.json").read_text())
        http = httpx.Client(base_url=login["url"], headers={"Authorization": f"Token {login['token']}"}, timeout=120)
        _wait(lambda: _status()["label_studio_url"])
        _measure(f"{len(_open_tasks(http))} open tasks", http, report, iter(_TOPICS[::2]))
        picked = []
        for task in _open_tasks(http)[:-_LEFT_OPEN]:
            offered = task["data"]["offer"]["offered"]
            picked.append(next((each for each in offered if each not in picked), offered[0]))
            _answer(http, task, picked[-1])
        _wait(lambda: _status()["review"]["answers"]["pick"] >= len(picked))
        _settle()
        _measure(f"{len(picked)} answers", http, report, iter(_TOPICS[1::2]))


def _open_tasks(http: httpx.Client) -> list[dict]:
    """Returns them in the order of the queue."""
    query = {"project": 1, "page_size": 2000, "include": "id,data,total_annotations"}
    tasks = http.get("/api/tasks/", params=query).json()["tasks"]
    return sorted((task for task in tasks if not task["total_annotations"]), key=lambda task: task["id"])


def _measure(case: str, http: httpx.Client, report: str, topics: Iterator[str]) -> None:
    tasks = _open_tasks(http)

    def search(task: dict) -> float:
        words = f"{next(topics)} {time.time_ns() % 10**6}"  # No cache has its vector.
        start = time.perf_counter()
        _answer(http, task, "none", words)
        newest = {"project": 1, "page_size": 5, "include": "data", "query": json.dumps({"ordering": ["-tasks:id"]})}
        _wait(lambda: words in http.get("/api/tasks/", params=newest).text)
        return time.perf_counter() - start

    alone = []
    during = []
    for number in range(ROUNDS):
        _settle()
        alone.append(search(tasks[3 * number]))
        _settle()
        # This is the worst moment: someone else's pick has started a build, which has just pulled the answers.
        logged = _LOG.stat().st_size
        _answer(http, tasks[3 * number + 1], tasks[3 * number + 1]["data"]["offer"]["offered"][0])
        _wait(lambda logged=logged: _LOG.stat().st_size > logged, 0.02)
        during.append(search(tasks[3 * number + 2]))
    report_times(f"With {case}, a typed search is back after", alone)
    report_times("    one typed during a build", during)
    time_clicks("    in this workspace", report)
    _settle()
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


def time_clicks(case: str, report: str) -> None:
    """Times Replace on the report, and Drop when looking the pairs over. Under `serve`, builds run meanwhile.

    The first is timed until its cost is on the screen, and from Go on until its card has changed. The second is timed
    until the next pair is on the screen with its pictures. A workspace without ready pairs has a pending one dropped.
    """
    costs, cards, pairs = [], [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_OFFLINE).new_page()
        page.set_default_timeout(300_000)
        _settle()
        page.goto(report)
        for number in range(ROUNDS):
            button = page.locator("article.ready, article.pending").nth(2 * number).locator("button:text-is('Replace')")
            if not button.count():
                button = page.locator("article.pending").first.get_by_text("Drop the pair")
            button.first.scroll_into_view_if_needed()
            cost, card = button.first.evaluate(_CLICK)
            costs.append(cost)
            cards.append(card)
        page.goto(report.replace("report.html", "review.html#everything=yes"))
        page.locator("[data-card]").wait_for()
        pairs = [page.evaluate(_DROP) for _ in range(ROUNDS)]
    for name, times in (("its cost shows", costs), ("its card has changed", cards), ("the next pair shows", pairs)):
        figure(f"{case}, after a click {name} in", f"{np.median(times):.2f} s ({min(times):.2f} to {max(times):.2f})")


def _free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


@contextmanager
def serving(workspace: Path, *options: str) -> Iterator[str]:
    """Yields the report's address."""
    line = [sys.executable, "-m", "visual_explica.cli", "serve", str(workspace), "--port", _free_port(), *options]
    environment = os.environ | {"PREFECT_HOME": str(SCRATCH / "prefect")}
    with subprocess.Popen(line, env=environment, stdout=subprocess.PIPE, text=True) as run:
        try:
            yield next(each for each in run.stdout if "Your report is at" in each).split()[-1]
        finally:
            run.terminate()
            run.communicate()


def _answer(http: httpx.Client, task: dict, choice: str, words: str | None = None) -> None:
    said = [("pick", "choices", {"choices": [choice]}), *([("query", "textarea", {"text": [words]})] if words else [])]
    result = [{"from_name": name, "to_name": "sentence", "type": kind, "value": value} for name, kind, value in said]
    http.post(f"/api/tasks/{task['id']}/annotations/", json={"result": result}).raise_for_status()


def _status() -> dict:
    return json.loads((WORKSPACE / "status.json").read_text())


def _wait(condition: Callable[[], object], pause: float = 0.25) -> None:
    while not condition():
        time.sleep(pause)


def _settle() -> None:
    """Waits until the machine has been idle for a while, so that no build is running."""
    while psutil.cpu_percent(_QUIET_SECONDS) > _IDLE_PERCENT:
        pass
