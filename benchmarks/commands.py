"""How quickly the light commands answer, and what an unchanged build of 400 pairs costs."""

import shutil
import subprocess
import sys
from statistics import median

from benchmarks.shared import DATA, ROUNDS, SCRATCH, command, figure, seconds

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
        "An empty Prefect flow": lambda: subprocess.run([sys.executable, "-c", _EMPTY_FLOW], check=True),
        "An unchanged build": lambda: command(*BUILD),
    }
    for name, run in work.items():
        times = [seconds(run) for _ in range(ROUNDS)]
        figure(name, f"{median(times):.2f} s ({min(times):.2f} to {max(times):.2f})")
