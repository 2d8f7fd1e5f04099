"""Runs benchmarks by name, as in `python -m benchmarks quality` or `python -m benchmarks names ocr`."""

import importlib
import os
import sys

from benchmarks.machine import describe_machine
from visual_explica.core.environment import prepare_environment

GROUPS = {
    "quality": (
        "names",
        "queries",
        "first_pass",
        "thresholds",
        "paper",
        "requests",
        "screening",
        "subtitles",
        "visible_dates",
        "fine_tuning",
        "judge",
    ),
    "speed": (
        "embedding",
        "fondant",
        "search",
        "download",
        "end_to_end",
        "ocr",
        "commands",
        "serving",
        "outages",
    ),
    "scale": (
        "large_index",
        "pairs",
        "captions",
        "raters",
        "clicks",
        "sequences",
        "videos",
    ),
}

if __name__ == "__main__":
    prepare_environment()
    os.environ["PREFECT_LOGGING_LEVEL"] = "CRITICAL"
    print(describe_machine())
    for name in (each for asked in sys.argv[1:] or GROUPS for each in GROUPS.get(asked, [asked])):
        print(f"\n# {name}", flush=True)
        importlib.import_module(f"benchmarks.{name}").main()
