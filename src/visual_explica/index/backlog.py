"""The jobs for the shards that an index lacks.

They are saved as files in the workspace, so that only a path has to pass between processes.
"""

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
    """A folder of saved shard jobs.

    `rows` is the number of rows in all its jobs. The first `listed` of those rows come from listed corpora.
    """

    folder: Path
    rows: int
    listed: int

    def jobs(self) -> dict[str, Path]:
        """Returns each job's file by the name of its shard, in the order in which to run them."""
        files = {}
        for path in sorted(self.folder.glob("*.job")):
            _number, _, shard_name = path.stem.partition("-")
            files[shard_name] = path
        return files

    def discard(self) -> None:
        """Deletes the folder with all its jobs."""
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
    """Saves a job in `scratch` for each shard that is missing, and returns them as a backlog.

    With `retry`, rows that failed for a passing reason get another try. Each streamed corpus contributes at most
    `most_rows` rows.
    """
    shutil.rmtree(scratch, ignore_errors=True)  # A run that was killed may have left its jobs here.
    scratch.mkdir(parents=True)
    embedder.folder.write_identity(embedder.identity)  # Workers read the model's revision from this file.
    clear_unfinished(embedder.folder)

    template = ShardJob(uuid.uuid4().hex, embedder.folder.root.parent, config, name="", rows={})
    job_count = 0
    all_rows = 0
    listed_rows = 0
    for corpus in corpora:
        for job in corpus.jobs(template, scratch, retry=retry, most_rows=most_rows):
            job.save(scratch / f"{job_count:09}-{job.name}.job")
            job_count += 1
            all_rows += len(job.rows)
            if not job.is_streamed:
                listed_rows += len(job.rows)
    return Backlog(scratch, all_rows, listed_rows)
