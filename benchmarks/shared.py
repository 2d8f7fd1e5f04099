"""Where the benchmarks find their data and keep their work, and how they print."""

import os
from pathlib import Path

from visual_explica.core.environment import user_cache

DATA = Path(os.environ.get("VISUAL_EXPLICA_TEST_DATA", "../shared/data")).resolve()
SCRATCH = user_cache() / "benchmarks"


def figure(name: str, value: str, *details: str) -> None:
    print(f"{name}: {value}", *details, sep="\n    ", flush=True)
