"""Works out which shards are missing, and takes stock once they have been made."""

import logging
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import replace

from visual_explica.core.files import digest
from visual_explica.core.reasons import PASSING_FAILURES, Reason
from visual_explica.core.status import CorpusCounts
from visual_explica.corpus.ledger import Ledger
from visual_explica.corpus.sampling import deal
from visual_explica.pictures.records import Listing
from visual_explica.recipes.explica.build import Build
from visual_explica.recipes.explica.foreign import check_foreign_shards
from visual_explica.recipes.explica.holdings import FOLDER_SHARDS, Holdings
from visual_explica.recipes.explica.shard_jobs import ShardJob, ShardResult
from visual_explica.recipes.explica.status import ExplicaStatus

log = logging.getLogger(__name__)

# An interruption loses well under a minute's work on two cores.
_FILES_PER_SHARD = 256


class IndexWork:
    """`retry` gives passing failures another try. `rows` is how many the jobs hold in all."""

    def __init__(self, build: Build, *, retry: bool) -> None:
        self._build = build
        self._blank = ShardJob(uuid.uuid4().hex, build.workspace.index, build.config.index, "", {})
        build.embedder.folder.write_identity(build.embedder.identity)  # Workers take the revision from there.
        self._ledgers = [
            Ledger(build.embedder.folder.root, table, build.config.index) for table in build.sources.tables
        ]
        self._clear_unfinished()
        self._new_files = self._list_new_files()
        self._wanted = [ledger.to_fetch(retry=retry) for ledger in self._ledgers]
        self.rows = len(self._new_files) + sum(int(wanted.sum()) for wanted in self._wanted)

    def jobs(self) -> Iterator[ShardJob]:
        build = self._build
        for start in range(0, len(self._new_files), _FILES_PER_SHARD):
            image_ids = self._new_files[start : start + _FILES_PER_SHARD]
            rows = dict(enumerate(map(build.catalog.listing, image_ids)))
            yield replace(self._blank, name=f"{FOLDER_SHARDS}{digest(image_ids)[:12]}", rows=rows)
        for table, ledger, wanted in zip(build.sources.tables, self._ledgers, self._wanted, strict=True):
            if wanted.any():
                ledger.require_unchanged()
                for batch in deal(
                    table, ledger.total, wanted, build.config.compute.shard_rows, build.workspace.scratch
                ):
                    yield self._table_job(ledger, batch)

    def record(self, result: ShardResult) -> None:
        for image_id, reason in result.unusable.items():
            self._build.catalog.drop(image_id, reason)
            if reason not in (Reason.MISSING_FILE, Reason.CHANGED):
                self._build.cache.put(("undecodable", image_id), reason.encode())

    def _table_job(self, ledger: Ledger, rows: Mapping[int, Listing | Reason]) -> ShardJob:
        name, is_retry = ledger.name_shard(list(rows)), ledger.has_been_tried(list(rows))
        return replace(self._blank, name=name, rows=rows, outcome_file=ledger.outcome_file(name), is_retry=is_retry)

    def _clear_unfinished(self) -> None:
        """A table's shard is its vectors, its metadata and its outcomes. Whatever lacks a part is made again."""
        folder = self._build.embedder.folder
        finished = {shard.name for shard in folder.shards()}
        for ledger in self._ledgers:
            ledger.forget_shards_missing_from(finished)
        recorded = {path.stem for path in folder.root.glob("outcomes/*/*.parquet")}
        for shard in folder.shards(unfinished_too=True):
            if shard.name not in finished or not (shard.name in recorded or shard.name.startswith(FOLDER_SHARDS)):
                shard.delete()

    def _list_new_files(self) -> list[str]:
        build = self._build
        shards = [each for each in build.embedder.folder.shards() if each.name.startswith(FOLDER_SHARDS)]
        embedded = {image_id for shard in shards for image_id in shard.metadata(["image_id"])["image_id"].to_pylist()}
        for image_id in build.catalog.usable.keys() - embedded:
            if reason := build.cache.get(("undecodable", image_id)):
                build.catalog.drop(image_id, Reason(reason.decode()))
        return [image_id for image_id in build.catalog.usable if image_id not in embedded]


def list_missing_shards(build: Build, *, retry: bool) -> IndexWork:
    return IndexWork(build, retry=retry)


def take_stock(build: Build) -> CorpusCounts:
    """Counts the index as it is, finished or not, and saves that for `status`."""
    holdings = Holdings(build)
    check_foreign_shards(build, holdings)
    ledgers = [Ledger(build.embedder.folder.root, table, build.config.index) for table in build.sources.tables]
    dropped = sum((ledger.dropped() for ledger in ledgers), build.catalog.dropped + holdings.masked)
    counts = CorpusCounts(
        rows=holdings.size + dropped.total(),
        indexed=holdings.size,
        dropped=dict(sorted(dropped.items())),
        retryable=sum(dropped[reason] for reason in PASSING_FAILURES),
        beyond_limit=sum(ledger.beyond_limit() for ledger in ledgers),
    )
    ExplicaStatus.read(build.workspace.status).model_copy(update={"corpus": counts}).write(build.workspace.status)
    if dropped[Reason.PRIVATE_ADDRESS]:
        log.warning("Some URLs lead to private addresses. If they are your own, set download.allow_private=true.")
    return counts
