"""Builds of the real-input draft beside a table whose index has 1 and 10 million pictures. Run `commands` first."""

import json
import resource
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import WORKSPACE
from benchmarks.shared import DATA, ROUNDS, command, figure, scratch
from visual_explica.core.reasons import Reason
from visual_explica.corpus.claims import Refusals
from visual_explica.corpus.fetch_outcomes import FetchOutcomes, write_outcomes
from visual_explica.corpus.kinds import open_corpora
from visual_explica.pictures.records import Listing
from visual_explica.recipes.workspaces import open_build

# The size of a table that gives a million pictures at Fondant's rate.
SHARDS, SHARD_ROWS = 3125, 5000


def _write_shards(workspace: Path, address: str, numbers: range, pictures: int) -> None:
    """As if they had been fetched. The vectors are zeros, which take no disk and are never found."""
    rng = np.random.default_rng(numbers.start)
    with open_build(workspace) as build:
        [corpus] = open_corpora(build.config.corpus.model_copy(update={"paths": (address,)}), build.cache)
        fetch_outcomes, embedder = FetchOutcomes(build.embedder.folder.root, corpus, build.config), build.embedder
        for number in numbers:
            name, ranks = (
                f"{corpus.key}-000-{number * SHARD_ROWS:010}",
                range(number * SHARD_ROWS, (number + 1) * SHARD_ROWS),
            )
            rows = [
                Listing("by", source_url=f"http://host.invalid/{n}", image_id=rng.bytes(32).hex())
                for n in ranks[:pictures]
            ]
            (shard := embedder.folder.shard(name, embedder.identity)).write(np.empty(0), rows, "int8")
            np.lib.format.open_memmap(shard.vectors_file, "w+", np.float16, (pictures, 768))
            outcomes = dict.fromkeys(ranks, Reason.TOO_SMALL) | dict.fromkeys(ranks[:pictures])
            write_outcomes(fetch_outcomes.outcome_file(name), outcomes, build.config)
        (folder := fetch_outcomes.outcome_file("").parent).joinpath("rows.json").write_text(
            json.dumps((SHARDS + 1) * SHARD_ROWS)
        )
        refused = range(numbers.start * SHARD_ROWS, numbers.stop * SHARD_ROWS, 4)
        claims = ((rank, Listing("by-nd", source_url=f"http://other.invalid/{rank}")) for rank in refused)
        sum(1 for _ in Refusals(folder).record(claims, numbers.stop * SHARD_ROWS))


def _build(workspace: Path, *options: object) -> tuple[float, float]:
    """CPU seconds, and the peak memory in MB."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    memory = command("build", workspace, *options)[1]
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, memory


def main() -> None:
    for pictures in (320, 3200):
        with scratch() as folder:
            workspace, address = shutil.copytree(WORKSPACE, folder / "ws"), f"file://{folder}/table.parquet"
            pd.DataFrame({"url": ["http://host.invalid"], "license": "by"}).to_parquet(folder / "table.parquet")
            _write_shards(workspace, address, range(SHARDS), pictures)
            corpora = [part for each in (DATA / "photos", DATA / "more-photos", address) for part in ("--corpus", each)]
            first = _build(workspace, *corpora, "--set", f"corpus.limit={SHARDS * SHARD_ROWS}")
            times, memory = np.array([_build(workspace) for _ in range(ROUNDS)]).T
            _write_shards(workspace, address, range(SHARDS, SHARDS + 1), pictures)
            figure(
                f"An unchanged build on {SHARDS * pictures:,} pictures",
                f"{np.median(times):.1f} CPU s ({times.min():.1f} to {times.max():.1f}), {memory.max():.0f} MB",
                "the first: {:.0f} CPU s, {:.0f} MB".format(*first),
                "with one shard more: {:.0f} CPU s, {:.0f} MB".format(*_build(workspace)),
            )
