"""A draft through scenes, live search, the judge and edited generation: with sound mocks, and with failing ones.

What the second build leaves pending is left to `serve`. BENCH_PAIRS sets the number of pairs.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from pathlib import Path

import pandas as pd

from benchmarks.faulty_services import SIDE, Mock, mocks
from benchmarks.mock_web import mock_web
from benchmarks.models import write_cheap_encoder
from benchmarks.serving import serving
from benchmarks.shared import command, figure, scratch

PAIRS = int(os.environ.get("BENCH_PAIRS", "200"))
_LONGEST_SECONDS = 3600
_COLORS = ("red", "blue", "green", "yellow", "purple", "pink", "gray", "golden", "silver", "striped")
_THINGS = (
    "bowl", "chair", "kite", "boat", "vase", "drum", "lamp", "bench", "cart", "door",
    "fence", "jug", "sled", "tent", "wagon", "basket", "ladder", "barrel", "helmet", "table",
)  # fmt: skip
_SETTINGS = {
    "review.mode": "auto",
    "scenes.model": "openai-api/mock/m",
    "judge.model": "openai-api/mock/m",
    "download.allow_private": "true",
    "download.contact": "https://lab.example",
    "search.proposals": 2,
    "search.candidates": 2,
    "generation.model": "m",
    "generation.pairs": "edited",
    "generation.candidates": 2,
    "generation.size": SIDE,
    # The pictures are blotches, in which screening has nothing to find.
    **{f"screening.{rule}": "false" for rule in ("not_a_photo", "unsafe", "time_cues", "sentence_leak", "captions")},
    "encoder.precision": "float32",
    "screening.max_text_area": 1,
    "screening.min_side": SIDE,
}


def main() -> None:
    with scratch() as folder, _services() as (origins, running):
        write_cheap_encoder(folder / "encoder")
        _write_pairs(folder / "pairs.csv")
        os.environ.update(MOCK_BASE_URL=f"{origins['model']}/v1", MOCK_API_KEY="none")
        settings = _SETTINGS | {"generation.url": f"{origins['generator']}/v1", "encoder.model": folder / "encoder"}
        options = ["--pairs", folder / "pairs.csv"]
        options += [part for source in ("openverse", "commons") for part in ("--corpus", f"{source}:{origins[source]}")]
        options += [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]

        sound = dict(running)
        start = time.monotonic()
        command("build", folder / "sound", *options)
        _report("Sound", folder / "sound", sound, time.monotonic() - start)

        running.update(mocks(lambda: origins["pictures"], are_faulty=True))
        start = time.monotonic()
        with suppress(RuntimeError):  # It fails if the pictures' host is down.
            command("build", folder / "faulty", *options)
        with serving(folder / "faulty"):
            while not _status(folder / "faulty").get("release") and time.monotonic() < start + _LONGEST_SECONDS:
                time.sleep(1)
        _report("Failing, under serve", folder / "faulty", running, time.monotonic() - start)

        figure("The same data and pictures", str(_contents(folder / "sound") == _contents(folder / "faulty")))
        twice = sum(count > 1 for mock in running.values() for count in mock.delivered.values())
        needless = sum(len(running[name].delivered.keys() - sound[name].delivered.keys()) for name in sound)
        figure("Delivered twice", str(twice))
        figure("Delivered, and not needed by the sound build", str(needless))


@contextmanager
def _services() -> Iterator[tuple[dict[str, str], dict[str, Mock]]]:
    """Yields the mocks' addresses, and the mocks that answer there, which may be replaced."""
    origins: dict[str, str] = {}
    running = mocks(lambda: origins["pictures"], are_faulty=False)
    with ExitStack() as servers:
        for name in running:
            sites = servers.enter_context(mock_web(lambda request, name=name: running[name].serve(request)))
            origins[name] = sites.origins[0]
        yield origins, running


def _write_pairs(path: Path) -> None:
    things = [" ".join(words) for words in product(_COLORS, _THINGS)][:PAIRS]
    rows = [
        (f"The cook painted the {thing} gently.", f"The cook carried the {thing} home.", ("so", "then")[number % 2])
        for number, thing in enumerate(things)
    ]
    pd.DataFrame(rows, columns=["sentence_a", "sentence_b", "connective"]).to_csv(path, index=False)


def _status(workspace: Path) -> dict:
    path = workspace / "status.json"
    return json.loads(path.read_text()) if path.exists() else {}


def _contents(workspace: Path) -> tuple[str, str]:
    """Returns the release's pictures with their credits, and its items with their pictures' bytes."""
    [release] = (workspace / "releases").glob("[0-9]*")
    return pd.read_parquet(release / "images.parquet").to_csv(), pd.read_parquet(release / "data/default").to_csv()


def _report(name: str, workspace: Path, running: dict[str, Mock], seconds: float) -> None:
    status = _status(workspace)
    counts = [f"{service}: {mock.requests:,} requests, {mock.failed:,} failed" for service, mock in running.items()]
    outcome = f"{status['pairs']}, {status['generated']} pictures generated"
    figure(name, f"release {status['release']} after {seconds:.0f} s", outcome, *counts)
