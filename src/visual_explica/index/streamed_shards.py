"""The shards of a streamed corpus, such as a table of URLs, whose rows are each fetched once and known by rank."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Computation
from visual_explica.core.errors import ExplainedError
from visual_explica.core.progress import track
from visual_explica.core.reasons import LICENSE_NOT_ALLOWED, Reason
from visual_explica.core.settings import IndexConfig
from visual_explica.corpus.corpus import NumberedRows, StreamedCorpus
from visual_explica.corpus.fetch_outcomes import FetchOutcomes
from visual_explica.corpus.licenses import license_objection
from visual_explica.corpus.sampling import Wanted, deal
from visual_explica.corpus.web.prospects import is_unlikely, url_to_fetch
from visual_explica.corpus.web.wikimedia import is_wikimedias
from visual_explica.index.indexed_corpus import IndexedCorpus, KeyColumns, StoredRows, url_keys
from visual_explica.index.shard_jobs import ShardJob
from visual_explica.pictures.records import Listing
from visual_explica.search.known_vectors import id_prefixes
from visual_explica.search.shards import Shard, ShardFolder, own_listing

# A larger table is a crawl, in which nobody looks for one row.
_MOST_ROWS_TO_NAME = 20_000
_LINES = TypeAdapter(list[str])


@dataclass(frozen=True)
class StreamedShards:
    """The `CorpusShards` of one streamed corpus."""

    corpus: StreamedCorpus
    folder: ShardFolder
    config: IndexConfig
    cache: Cache

    def jobs(self, template: ShardJob, scratch: Path, *, retry: bool, most_rows: int | None) -> Iterator[ShardJob]:
        """Yields jobs for the rows that have no final outcome yet, the promising ones first."""
        outcomes = FetchOutcomes(self.folder.root, self.corpus, self.config)
        outcomes.prepare()
        outcomes.forget_shards_missing_from({shard.name for shard in self.folder.shards()})

        counts = outcomes.counts(self.cache)
        tried = outcomes.total - counts.untried - counts.beyond_limit
        refusals_are_recorded = outcomes.refusals.covered() >= tried
        nothing_to_fetch = most_rows == 0 or counts.to_fetch(retry=retry) == 0
        if refusals_are_recorded and nothing_to_fetch:
            return
        outcomes.require_unchanged()

        wanted = outcomes.to_fetch(retry=retry)
        end = outcomes.limit
        if most_rows is not None:
            wanted_ranks = np.flatnonzero(wanted)
            if len(wanted_ranks) > most_rows:
                end = int(wanted_ranks[most_rows])
                wanted[end:] = False

        wanted_rows = self._read_rows(outcomes, wanted, refusals_end=max(end, tried))
        triaged = (self._triage(rank, row) for rank, row in wanted_rows)
        for rows in deal(triaged, self.config.compute.shard_rows, scratch):
            ranks = list(rows)
            name = outcomes.name_shard(ranks)
            yield replace(
                template,
                name=name,
                rows=rows,
                outcome_file=outcomes.outcome_file(name),
                is_retry=outcomes.has_been_tried(ranks),
                is_url_table=self.corpus.IS_CRAWLED,
            )

    def _read_rows(self, outcomes: FetchOutcomes, wanted: Wanted, *, refusals_end: int) -> NumberedRows:
        """Yields the wanted rows. The same pass over the table records the refusals of all ranks below the end."""
        to_read = wanted.copy()
        to_read[outcomes.refusals.covered() : refusals_end] = True
        rows = track(self.corpus.by_rank(to_read), "Reading rows", int(to_read.sum()))
        recorded = outcomes.refusals.record(rows, refusals_end, embedded=outcomes.embedded())
        return ((rank, row) for rank, row in recorded if wanted[rank])

    def _triage(self, rank: int, row: Listing) -> tuple[bool, int, Listing]:
        """Judges a crawled row by its URL, before anything is fetched.

        Returns what `deal` takes: whether the row waits until the promising ones are done, its rank, and the row.
        That row has the URL to fetch, or else a `fault` that says why it is put off.
        """
        config = self.config
        url = row.source_url
        if not self.corpus.IS_CRAWLED or not url:
            return False, rank, row
        if row.fault or license_objection(row.license, config.corpus):
            return False, rank, row
        unlikely = is_unlikely(url, config.min_side)
        if unlikely and not config.corpus.fetch_unlikely:
            return False, rank, replace(row, fault=Reason.PUT_OFF)
        if is_wikimedias(url) and not config.download.contact:
            return False, rank, replace(row, fault=Reason.NEEDS_CONTACT)
        return unlikely, rank, replace(row, source_url=url_to_fetch(url, config.min_side))

    def indexed(self) -> IndexedCorpus:
        """Returns what the corpus has in the index now, with the counts of its rows that are not there."""
        outcomes = FetchOutcomes(self.folder.root, self.corpus, self.config)
        counts = outcomes.counts(self.cache)
        finished = set(outcomes.shard_names())
        shards = [shard for shard in self.folder.shards() if shard.name in finished]
        stored_rows = StoredRows(_key_columns, own_listing, self.config.corpus, self.cache)
        return replace(
            stored_rows.indexed(shards, also_depends_on=outcomes.stamp),
            claims=outcomes.refusals.claims,
            left_out=outcomes.refusals.named(),
            unlicensed=lambda: self._name_unlicensed(outcomes),
            dropped=counts.dropped,
            untried=counts.untried,
            beyond_limit=counts.beyond_limit,
        )

    def _name_unlicensed(self, outcomes: FetchOutcomes) -> list[str]:
        """Returns a line for each row whose license is not allowed. That takes a pass over the table, so it is kept."""

        def name() -> list[str]:
            refused = outcomes.dropped_for(LICENSE_NOT_ALLOWED)
            rows = [row for _, row in self.corpus.by_rank(refused)] if refused.any() else []
            objections = (license_objection(row.license, self.config.corpus) for row in rows)
            return [row.left_out(objection) for row, objection in zip(rows, objections, strict=True) if objection]

        if outcomes.total > _MOST_ROWS_TO_NAME:
            return []
        naming = Computation("unlicensed rows", version=2, settings=self.config.corpus)
        with suppress(ExplainedError, OSError):  # A table that is indexed need not be there any more.
            return self.cache.remember(naming.key(outcomes.stamp), _LINES, name)
        return []


def _key_columns(shard: Shard) -> KeyColumns:
    columns = shard.metadata(["image_id", "url", "license"]).to_pydict()
    return KeyColumns(id_prefixes(columns["image_id"]), url_keys(columns["url"]), columns["license"])
