"""The shards that an index lacks, as files in the workspace, so that what passes between processes is small."""

import shutil
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from visual_explica.core.settings import IndexConfig
from visual_explica.index.corpus_shards import CorpusShards, clear_unfinished
from visual_explica.index.shard_jobs import ShardJob
from visual_explica.search.embedder import Embedder


@dataclass(frozen=True)
class Backlog:
    """`rows` is how many its jobs hold in all. The first `listed` of them are listed corpora's pictures."""

    folder: Path
    rows: int
    listed: int

    def jobs(self) -> dict[str, Path]:
        """By their shards' names, in the order in which to run them."""
        return {path.stem.partition("-")[2]: path for path in sorted(self.folder.glob("*.job"))}

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def write_backlog(
    corpora: Sequence[CorpusShards],
    embedder: Embedder,
    config: IndexConfig,
    scratch: Path,
    *,
    retry: bool,
    most_rows: int | None,
) -> Backlog:
    """`most_rows` is for each streamed corpus."""
    shutil.rmtree(scratch, ignore_errors=True)  # What a killed run left.
    scratch.mkdir(parents=True)
    embedder.folder.write_identity(embedder.identity)  # Workers take the revision from there.
    clear_unfinished(embedder.folder)
    blank, rows, listed = ShardJob(uuid.uuid4().hex, embedder.folder.root.parent, config, "", {}), 0, 0
    jobs = (job for corpus in corpora for job in corpus.jobs(blank, scratch, retry=retry, most_rows=most_rows))
    for number, job in enumerate(jobs):
        job.save(scratch / f"{number:09}-{job.name}.job")
        rows += len(job.rows)
        listed += 0 if job.outcome_file else len(job.rows)
    return Backlog(scratch, rows, listed)
