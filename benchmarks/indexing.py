"""Time, memory and disk of `index` at two sizes, with an encoder so cheap that the rest is what gets measured."""

import json
import time

from benchmarks.fondant_web import fondant_web, write_table
from benchmarks.models import write_cheap_encoder
from benchmarks.shared import command, figure, scratch


def main() -> None:
    with scratch() as folder, fondant_web() as origins:
        options = [
            "--set",
            f"encoder.model={write_cheap_encoder(folder / 'cheap')}",
            "--set",
            "download.allow_private=true",
        ]
        for rows in (5000, 20_000):
            table, workspace = write_table(folder / f"{rows}.parquet", origins, rows), folder / f"ws-{rows}"
            start = time.perf_counter()
            _, memory = command("index", workspace, "--corpus", table, *options)
            took = time.perf_counter() - start
            corpus = json.loads(command("status", workspace, "--json")[0])["corpus"]
            assert corpus["indexed"] + sum(corpus["dropped"].values()) == rows
            disk = sum(path.stat().st_size for path in workspace.rglob("*") if path.is_file())
            summary = f"{took:.0f} s, {rows / took:.0f} rows/s, {memory:.0f} MB at most, "
            summary += f"{disk / corpus['indexed']:.0f} bytes a picture"
            figure(f"Indexing {rows:,} rows", summary, json.dumps(corpus))
