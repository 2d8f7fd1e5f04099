"""The three ways in which a corpus's rows become shards. Nothing else tells corpora apart."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np
from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Computation
from visual_explica.core.errors import InputError
from visual_explica.core.files import digest
from visual_explica.core.progress import track
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import CorpusConfig, IndexConfig
from visual_explica.corpus.catalog import Catalog
from visual_explica.corpus.claims import Claims, Keys, url_key
from visual_explica.corpus.corpus import Corpus, EmbeddedCorpus, StreamedCorpus
from visual_explica.corpus.fetch_outcomes import FetchOutcomes
from visual_explica.corpus.licenses import CONFLICT, license_objection
from visual_explica.corpus.sampling import deal
from visual_explica.corpus.web.prospects import is_unlikely, url_to_fetch
from visual_explica.corpus.web.wikimedia import is_wikimedias
from visual_explica.index.given_up import GivenUpPictures
from visual_explica.index.indexed_corpus import Columns, IndexedCorpus, ShardKeys, StoredRows
from visual_explica.index.shard_jobs import ShardJob, ShardResult
from visual_explica.pictures.decoder import DECODER_VERSION
from visual_explica.pictures.records import Listing
from visual_explica.search.known_vectors import id_prefixes
from visual_explica.search.shards import Shard, ShardFolder, own_listing

_LISTED = "files-"
# An interruption loses well under a minute's work on two cores.
_LISTED_ROWS_PER_SHARD = 256

_IMAGE_IDS = TypeAdapter(list[str])
_SHARDS_IMAGE_IDS = Computation("image ids", version=1, settings=None)
_UNDECODABLE = Computation("undecodable", version=DECODER_VERSION, settings=None)


class CorpusShards(Protocol):
    def jobs(self, blank: ShardJob, scratch: Path, *, retry: bool, most_rows: int | None) -> Iterator[ShardJob]:
        """Prepares the shards that are missing. `retry` gives passing failures another try.

        A streamed corpus gives no more than `most_rows`.
        """

    def indexed(self) -> IndexedCorpus: ...


def corpus_shards(
    corpora: Sequence[Corpus],
    catalog: Catalog,
    given_up: GivenUpPictures,
    folder: ShardFolder,
    config: IndexConfig,
    cache: Cache,
) -> list[CorpusShards]:
    """`catalog` has the listed ones. Of identical pictures, the first in this order is searched."""
    streamed = {each.key: each for each in corpora if isinstance(each, StreamedCorpus)}
    return [
        _Listed(catalog, given_up, folder, cache),
        *(_Streamed(each, folder, config, cache) for each in streamed.values()),
        *(_Embedded(each, config.corpus, cache) for each in corpora if isinstance(each, EmbeddedCorpus)),
    ]


def listed_rows(index_root: Path) -> Iterator[Listing]:
    """The listed corpora's pictures, as they were listed when any model indexed them."""
    shards = (shard for root in sorted(index_root.glob("*/")) for shard in ShardFolder(root).shards())
    listed = (shard for shard in shards if shard.name.startswith(_LISTED))
    return (own_listing(record) for shard in listed for record in shard.metadata().to_pylist())


def clear_unfinished(folder: ShardFolder) -> None:
    """A shard is its vectors, its metadata and, if streamed, its outcomes. Whatever lacks a part is made again."""
    finished = {shard.name for shard in folder.shards()}
    recorded = {path.stem for path in folder.root.glob("outcomes/*/[!.]*.parquet")}
    for shard in folder.shards(unfinished_too=True):
        if shard.name not in finished or not (shard.name in recorded or shard.name.startswith(_LISTED)):
            shard.delete()


def record_unusable(result: ShardResult, cache: Cache) -> None:
    for image_id, reason in result.unusable.items():
        cache.put(_UNDECODABLE.key(image_id), reason.encode())


@dataclass(frozen=True)
class _Listed:
    catalog: Catalog
    given_up: GivenUpPictures
    folder: ShardFolder
    cache: Cache

    def jobs(self, blank: ShardJob, scratch: Path, *, retry: bool, most_rows: int | None) -> Iterator[ShardJob]:
        embedded = {image_id for image_ids in self._shards().values() for image_id in image_ids}
        hopeful = (None, Reason.MISSING_FILE, Reason.CHANGED)
        new = [each for each in self.catalog.usable if each not in embedded and self._failure(each) in hopeful]
        if awaited := sorted(each for each in self.catalog.away.intersection(new) if each not in self.given_up):
            raise InputError(
                f"{len(awaited)} pictures that were there at an earlier build are missing, such as "
                f"{self.catalog.usable[awaited[0]].location}, and this index lacks them. Bring them back, or say that "
                "they are gone for good with `build --give-up`."
            )
        new = [each for each in new if each not in self.catalog.away]
        for start in range(0, len(new), _LISTED_ROWS_PER_SHARD):
            image_ids = new[start : start + _LISTED_ROWS_PER_SHARD]
            rows = {number: self.catalog.usable[image_id] for number, image_id in enumerate(image_ids)}
            yield replace(blank, name=f"{_LISTED}{digest(image_ids)[:12]}", rows=rows)

    def indexed(self) -> IndexedCorpus:
        """A folder's `source_url` may be a page with many pictures, so it is no key."""
        catalog, unmet, shards = self.catalog, dict(self.catalog.usable), self._shards()
        dropped, left_out, keys = catalog.dropped.copy(), list(catalog.left_out), {}
        for listing in [unmet.pop(image_id) for image_id in sorted(catalog.away) if image_id in self.given_up]:
            dropped[Reason.MISSING_FILE] += 1
            left_out.append(listing.left_out(Reason.MISSING_FILE))
        for shard, image_ids in shards.items():
            admitted = np.array([unmet.pop(image_id, None) is not None for image_id in image_ids], bool)
            keys[shard] = ShardKeys(admitted, ids := id_prefixes(image_ids), np.zeros_like(ids))
        for image_id, listing in unmet.items():
            if reason := self._failure(image_id):
                dropped[reason] += 1
                left_out.append(listing.left_out(reason))
        # Terms that are stated but not understood contradict any license.
        said = [CONFLICT if each.license_note else each.license for each in catalog.listings.values()]
        places = [
            (image_id, each.location, each.place, each.license_note) for image_id, each in catalog.listings.items()
        ]
        return IndexedCorpus(
            list(shards),
            digest([(shard.stamp, keys[shard].admitted.tobytes().hex()) for shard in shards], said, places),
            keys.__getitem__,
            listing=lambda shard, row: catalog.listings.get(shards[shard][row]),
            listings=lambda shard: map(catalog.listings.get, shards[shard]),
            claims=lambda: [Claims.of(id_prefixes(catalog.listings), said)],
            dropped=dropped,
            left_out=left_out,
        )

    def _shards(self) -> dict[Shard, list[str]]:
        return {shard: self._image_ids(shard) for shard in self.folder.shards() if shard.name.startswith(_LISTED)}

    def _image_ids(self, shard: Shard) -> list[str]:
        key = _SHARDS_IMAGE_IDS.key(shard.stamp, shard.identity and shard.identity.revision)
        return self.cache.remember(key, _IMAGE_IDS, lambda: shard.metadata(["image_id"])["image_id"].to_pylist())

    def _failure(self, image_id: str) -> Reason | None:
        stored = self.cache.get(_UNDECODABLE.key(image_id))
        return Reason(stored.decode()) if stored else None


@dataclass(frozen=True)
class _Streamed:
    corpus: StreamedCorpus
    folder: ShardFolder
    config: IndexConfig
    cache: Cache

    def jobs(self, blank: ShardJob, scratch: Path, *, retry: bool, most_rows: int | None) -> Iterator[ShardJob]:
        ledger = FetchOutcomes(self.folder.root, self.corpus, self.config)
        ledger.prepare()
        ledger.forget_shards_missing_from({shard.name for shard in self.folder.shards()})
        counts, covered = ledger.counts(self.cache), ledger.refusals.covered()
        tried = ledger.total - counts.untried - counts.beyond_limit
        if covered >= tried and (most_rows == 0 or not counts.to_fetch(retry=retry)):
            return
        ledger.require_unchanged()
        wanted, end = ledger.to_fetch(retry=retry), max(ledger.limit, tried)
        if most_rows is not None and len(ranks := np.flatnonzero(wanted)) > most_rows:
            wanted[ranks[most_rows] :], end = False, max(int(ranks[most_rows]), tried)
        needed = wanted.copy()
        needed[covered:end] = True
        read = ledger.refusals.record(track(self.corpus.by_rank(needed), "Reading rows", int(needed.sum())), end)
        sorted_out = (self._sorted_out(rank, row) for rank, row in read if wanted[rank])
        for rows in deal(sorted_out, self.config.compute.shard_rows, scratch):
            name, is_retry = ledger.name_shard(list(rows)), ledger.has_been_tried(list(rows))
            yield replace(blank, name=name, rows=rows, outcome_file=ledger.outcome_file(name), is_retry=is_retry)

    def _sorted_out(self, rank: int, row: Listing) -> tuple[bool, int, Listing]:
        """Whether it waits for the promising rows, its rank, and the row as it is to be fetched or put off."""
        config, url = self.config, row.source_url
        if not (self.corpus.IS_CRAWLED and url) or row.fault or license_objection(row.license, config.corpus):
            return False, rank, row
        if (waits := is_unlikely(url, config.min_side)) and not config.corpus.fetch_unlikely:
            return False, rank, replace(row, fault=Reason.PUT_OFF)
        if is_wikimedias(url) and not config.download.contact:
            return False, rank, replace(row, fault=Reason.NEEDS_CONTACT)
        return waits, rank, replace(row, source_url=url_to_fetch(url, config.min_side))

    def indexed(self) -> IndexedCorpus:
        ledger = FetchOutcomes(self.folder.root, self.corpus, self.config)
        counts, names = ledger.counts(self.cache), set(ledger.shard_names())
        return StoredRows(self._columns, own_listing, self.config.corpus, self.cache).indexed(
            [shard for shard in self.folder.shards() if shard.name in names],
            ledger.stamp,
            claims=ledger.refusals.claims,
            left_out=ledger.refusals.named(),
            **asdict(counts),
        )

    @staticmethod
    def _columns(shard: Shard) -> Columns:
        ids, urls, licenses = shard.metadata(["image_id", "url", "license"]).to_pydict().values()
        return id_prefixes(ids), _url_keys(urls), licenses


@dataclass(frozen=True)
class _Embedded:
    corpus: EmbeddedCorpus
    config: CorpusConfig
    cache: Cache

    def jobs(self, blank: ShardJob, scratch: Path, *, retry: bool, most_rows: int | None) -> Iterator[ShardJob]:
        return iter(())

    def indexed(self) -> IndexedCorpus:
        shards = ShardFolder(Path(self.corpus.address)).shards(unfinished_too=True)
        return StoredRows(self._columns, self.corpus.listing, self.config, self.cache).indexed(shards)

    def _columns(self, shard: Shard) -> Columns:
        table = shard.metadata()
        columns = self.corpus.columns(table.schema.names, shard.metadata_file)
        urls = _url_keys(table[columns.url].to_pylist() if columns.url else [None] * len(table))
        return np.zeros_like(urls), urls, columns.licenses(table)


def _url_keys(urls: Iterable[str | None]) -> Keys:
    return np.array(list(map(url_key, urls)), np.uint64)
