"""How quickly the light commands answer, and what an unchanged draft of 400 pairs costs."""

import shutil
from collections.abc import Sequence
from functools import partial

import numpy as np

from benchmarks.shared import DATA, SCRATCH, command, figure, in_turn, seconds

WORKSPACE = SCRATCH / "explica"
INPUTS = ["--pairs", DATA / "explica/explica.csv", "--ids", "0-399", "--set", "generation.enabled=false"]
INPUTS += ["--corpus", DATA / "photos", "--corpus", DATA / "more-photos"]
BUILD = ["build", WORKSPACE, *INPUTS, "--review", "auto"]


def main() -> None:
    shutil.rmtree(WORKSPACE, ignore_errors=True)
    print(f"The first build took {seconds(lambda: print(command(*BUILD)[0])):.0f} s")
    time_commands()


def time_commands() -> None:
    work = {
        "--help": ["--help"],
        "status": ["status", WORKSPACE],
        "pairs": ["pairs", DATA / "explica/explica.csv"],
        "An unchanged build": BUILD,
    }
    for name, arguments in work.items():
        report_times(name, *in_turn(partial(command, *arguments)))


def report_times(name: str, times: Sequence[float]) -> None:
    figure(name, f"{np.median(times):.2f} s ({min(times):.2f} to {max(times):.2f})")
