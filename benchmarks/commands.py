"""How quickly the light commands answer, and what an unchanged build of 400 pairs costs."""

import shutil
import subprocess
import sys
from functools import partial

import numpy as np

from benchmarks.shared import DATA, SCRATCH, command, figure, in_turn, seconds

WORKSPACE = SCRATCH / "explica"
BUILD = ["build", WORKSPACE, "--pairs", DATA / "explica/explica.csv", "--ids", "0-399", "--review", "auto"]
BUILD += ["--corpus", DATA / "photos", "--corpus", DATA / "more-photos", "--set", "generation.enabled=false"]

_EMPTY_FLOW = "import prefect; prefect.flow(lambda: None, name='empty')()"


def main() -> None:
    shutil.rmtree(WORKSPACE, ignore_errors=True)
    print(f"The first build took {seconds(lambda: print(command(*BUILD)[0])):.0f} s")
    work = {
        "--help": lambda: command("--help"),
        "status": lambda: command("status", WORKSPACE),
        "pairs": lambda: command("pairs", DATA / "explica/explica.csv"),
    }
    for name, run in work.items():
        _report(name, *in_turn(run))
    empty = partial(subprocess.run, [sys.executable, "-c", _EMPTY_FLOW], check=True)
    starts, builds = in_turn(empty, partial(command, *BUILD))
    _report("An empty Prefect flow", starts)
    _report("An unchanged build, beyond that", builds - starts)


def _report(name: str, times: np.ndarray) -> None:
    figure(name, f"{np.median(times):.2f} s ({min(times):.2f} to {max(times):.2f})")
