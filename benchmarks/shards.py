"""How near `index` comes, over many shards, to the time that politeness to the busiest host takes by itself.

The encoder costs next to nothing, so that fetching is what gets measured.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from uuid import uuid4

import numpy as np

from benchmarks.commands import report_times
from benchmarks.fondant_web import timed_fondant_web, write_table
from benchmarks.models import write_cheap_encoder
from benchmarks.shared import ROUNDS, scratch, seconds
from visual_explica.cli import run
from visual_explica.core.settings import DownloadConfig
from visual_explica_flows import shard_runs

ROWS = 20_000
SHARD_ROWS = 2000
# On the real web, some requests in every shard run into the deadline.
STALLING = 0.005
WIDTHS = {
    "two shards at once": shard_runs.SHARDS_PER_PROCESS,
    "more while they wait": shard_runs.MOST_SHARDS_PER_PROCESS,
}


def _index(table: Path, encoder: Path, widest: int) -> None:
    settings = (f"encoder.model={encoder}", "download.allow_private=true", f"compute.shard_rows={SHARD_ROWS}")
    line = ["index", table.with_name(uuid4().hex), "--corpus", table, *(f"--set={each}" for each in settings)]
    subprocess.run([sys.executable, "-m", __name__, str(widest), *line], check=True, capture_output=True)


def main() -> None:
    with scratch() as folder, timed_fondant_web(STALLING) as (origins, busiest_hosts_seconds):
        encoder = write_cheap_encoder(folder / "cheap")
        _index(write_table(folder / "few.parquet", origins, 100), encoder, 2)  # This makes the export.
        table = write_table(folder / "table.parquet", origins, ROWS)
        times = {name: [] for name in WIDTHS}
        bounds = []
        for _ in range(ROUNDS):
            for name, widest in WIDTHS.items():
                busiest_hosts_seconds()
                times[name].append(seconds(partial(_index, table, encoder, widest)))
                bounds.append(busiest_hosts_seconds() / DownloadConfig().per_host)
    for name, its_times in times.items():
        report_times(f"{ROWS:,} rows, with {name}", its_times)
    report_times("The busiest host alone", np.array(bounds))


if __name__ == "__main__":
    shard_runs.MOST_SHARDS_PER_PROCESS = int(sys.argv[1])
    run(sys.argv[2:])
