"""200 scripted raters arrive at the link within a minute, and finish, while `serve` builds beside them.

The study's workspace is made up, and is thrown away. The last round also kills the server in mid-study.
"""

import asyncio
import os
import random
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import aiohttp
import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.models import write_cheap_encoder
from benchmarks.shared import ROUNDS, command, figure, scratch
from visual_explica.study.link.access import Access
from visual_explica.study.records import Share, StudyLog
from visual_explica.workspace.folder import Workspace

PAIRS, RATERS, ARRIVAL_SECONDS = 300, 200, 60
# People take several times as long, so this is the harder case.
SECONDS_PER_ANSWER = 2.0
_SETTINGS = ["text.name_model=''", "screening.time_cues=false", "screening.sentence_leak=false"]
_SETTINGS += ["screening.max_text_area=1", "screening.monochrome=false"]


def _write_study(folder: Path) -> Path:
    """Returns a workspace whose study needs a little over 200 people."""
    rng = np.random.default_rng(0)
    rows = []
    for number in range(PAIRS):
        sides = [(f"Thing {number} {verb}.", f"{number}-{verb}.jpg") for verb in ("fell", "broke")]
        for _, name in sides:
            blobs = Image.fromarray(rng.integers(0, 256, (24, 32, 3), np.uint8))
            blobs.resize((640, 480), Image.Resampling.BICUBIC).save(folder / name)
        rows += [(*sides[0], *sides[1], "so"), (*sides[1], *sides[0], "because")]
    table = pd.DataFrame(rows, columns=["sentence_a", "image_a", "sentence_b", "image_b", "connective"])
    table.assign(license="cc0").to_csv(folder / "pairs.csv", index=False)
    settings = [*_SETTINGS, f"encoder.model={write_cheap_encoder(folder / 'cheap')}"]
    command("build", folder / "ws", "--pairs", folder / "pairs.csv", *(f"--set={setting}" for setting in settings))
    # The scripts cannot read the attention checks, so those are not held against them.
    command("study", folder / "ws", "--link", "--set=study.max_failed_checks=1", "--set=study.min_seconds=0")
    return folder / "ws"


class _Serve:
    def __init__(self, workspace: Path) -> None:
        with ExitStack() as probes:
            ports = [probes.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in "ab"]
        self.link = f"http://127.0.0.1:{ports[1]}/{Access.read_or_create(Workspace(workspace).link).secret}/"
        self._line = [sys.executable, "-m", "visual_explica.cli", "serve", str(workspace)]
        self._line += ["--port", str(ports[0]), "--study-port", str(ports[1])]
        self._variables = os.environ | {"PREFECT_HOME": str(workspace.with_name("prefect"))}

    def start(self) -> None:
        self.process = subprocess.Popen(self._line, env=self._variables, stdout=subprocess.PIPE)
        next(line for line in self.process.stdout if b"Leave this running" in line)

    def kill_and_restart(self) -> None:
        self.process.kill()
        self.process.wait()
        self.start()


async def _rate(link: str, number: int, latencies: list[float]) -> int:
    """Does what the page's script does. Returns the number of answers that were acknowledged."""
    chance = random.Random(number)
    await asyncio.sleep(chance.uniform(0, ARRIVAL_SECONDS))
    async with aiohttp.ClientSession(link, raise_for_status=True) as http:

        async def send(**step: object) -> dict:
            while True:
                try:
                    async with http.post(f"step?PROLIFIC_PID=scripted-{number}", json=step) as reply:
                        return await reply.json()
                except aiohttp.ClientError:
                    await asyncio.sleep(2)

        screen = await send()
        screen = await send(action="answer", given="agree", question=screen["consent_name"], turn=screen["turn"])
        loaded = set()
        answers = 1
        while screen["name"] == "question":
            question = screen["question"]
            for url in {*question["pictures"], *screen["upcoming"]} - loaded:
                with suppress(aiohttp.ClientError):
                    await (await http.get(url)).read()
                    loaded.add(url)
            await asyncio.sleep(chance.uniform(0.5, 1.5) * SECONDS_PER_ANSWER)
            given = chance.choice(question["choices"])["value"]
            start = time.perf_counter()
            screen = await send(action="answer", given=given, question=question["name"], turn=screen["turn"])
            latencies.append(time.perf_counter() - start)
            answers += 1
        if not (await send(action="finish", turn=screen["turn"]))["code"]:
            raise RuntimeError(f"Rater {number} got no code.")
        return answers


async def _crowd(serve: _Serve, latencies: list[float], *, kill: bool) -> int:
    raters = asyncio.gather(*(_rate(serve.link, number, latencies) for number in range(RATERS)))
    if kill:
        await asyncio.sleep(ARRIVAL_SECONDS + 10)
        await asyncio.to_thread(serve.kill_and_restart)
    return sum(await raters)


def main() -> None:
    with scratch() as folder:
        original = _write_study(folder)
        for number in range(1, ROUNDS + 1):
            workspace = shutil.copytree(original, folder / f"round-{number}")
            serve = _Serve(workspace)
            serve.start()
            latencies: list[float] = []
            try:
                acknowledged = asyncio.run(_crowd(serve, latencies, kill=number == ROUNDS))
            finally:
                serve.process.terminate()
                serve.process.communicate()
            log = StudyLog(Workspace(workspace).study)
            questions = {asked.question_id for asked in log.asked().values() if asked.role == "question"}
            shares = [record for record in log.decisions if isinstance(record, Share)]
            dealt = Counter(name for share in shares for name in share.questions if name in questions)
            median, tail = np.percentile(latencies, [50, 95]) * 1000
            figure(
                f"Round {number}{', with a kill' if number == ROUNDS else ''}",
                f"95% of answers acknowledged within {tail:.0f} ms (median {median:.0f} ms)",
                f"{acknowledged:,} acknowledged, {len(log.versions()):,} logged, {len(log.answers()):,} distinct",
                f"{len(shares)} shares, and no question dealt more than {max(dealt.values())} times, of 3 wanted",
            )
