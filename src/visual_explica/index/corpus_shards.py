"""The three ways in which a corpus's rows become shards. Nothing else tells corpora apart."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.files import digest
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import CorpusConfig, IndexConfig
from visual_explica.corpus.catalog import Catalog
from visual_explica.corpus.claims import Claims, Keys, url_key
from visual_explica.corpus.corpus import Corpus, EmbeddedCorpus, StreamedCorpus
from visual_explica.corpus.ledger import Ledger
from visual_explica.corpus.licenses import CONFLICT, license_objection
from visual_explica.corpus.sampling import deal, ranked_rows
from visual_explica.index.gone import Gone
from visual_explica.index.shard_jobs import ShardJob, ShardResult
from visual_explica.pictures.decoder import DECODER_VERSION
from visual_explica.pictures.records import Listing
from visual_explica.search.known_vectors import id_prefixes
from visual_explica.search.shards import Shard, ShardFolder, own_listing

_LISTED = "files-"
# An interruption loses well under a minute's work on two cores.
_LISTED_ROWS_PER_SHARD = 256

_ReadRecord = Callable[[dict[str, Any]], Listing | None]


@dataclass(frozen=True)
class ShardRows:
    """Shards only grow, so the rows that a search may not find are masked instead.

    `ids` and `urls` are each row's keys, or 0. `listing` reads a record of the metadata, if its corpus still lists it.
    """

    shard: Shard
    admitted: npt.NDArray[np.bool_]
    ids: Keys
    urls: Keys
    listing: _ReadRecord


@dataclass
class Stock:
    """What a corpus has in the index now, and why it lacks its other rows."""

    shards: list[ShardRows] = field(default_factory=list)
    dropped: Counter[Reason] = field(default_factory=Counter)
    beyond_limit: int = 0
    left_out: list[str] = field(default_factory=list)
    claims: list[Claims] = field(default_factory=list)

    def add(
        self, shard: Shard, ids: Keys, urls: Keys, licenses: Sequence[str], listing: _ReadRecord, config: CorpusConfig
    ) -> None:
        objections = [license_objection(code, config) for code in licenses]
        self.dropped.update(filter(None, objections))
        self.claims += [Claims.of(ids, licenses), Claims.of(urls, licenses)]
        self.shards.append(ShardRows(shard, np.array([not each for each in objections], bool), ids, urls, listing))


class CorpusShards(Protocol):
    def jobs(self, blank: ShardJob, scratch: Path, *, retry: bool) -> Iterator[ShardJob]:
        """Prepares the shards that are missing. `retry` gives passing failures another try."""

    def stock(self) -> Stock: ...


def corpus_shards(
    corpora: Sequence[Corpus], catalog: Catalog, gone: Gone, folder: ShardFolder, config: IndexConfig, cache: Cache
) -> list[CorpusShards]:
    """`catalog` has the listed ones. Of identical pictures, the first in this order is searched."""
    streamed = {each.key: each for each in corpora if isinstance(each, StreamedCorpus)}
    return [
        _Listed(catalog, gone, folder, cache),
        *(_Streamed(each, folder, config) for each in streamed.values()),
        *(_Embedded(each, config.corpus) for each in corpora if isinstance(each, EmbeddedCorpus)),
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
        cache.put(("undecodable", DECODER_VERSION, image_id), reason.encode())


@dataclass(frozen=True)
class _Listed:
    catalog: Catalog
    gone: Gone
    folder: ShardFolder
    cache: Cache

    def jobs(self, blank: ShardJob, scratch: Path, *, retry: bool) -> Iterator[ShardJob]:
        embedded = {image_id for _, image_ids in self._shards() for image_id in image_ids}
        hopeful = (None, Reason.MISSING_FILE, Reason.CHANGED)
        new = [each for each in self.catalog.usable if each not in embedded and self._failure(each) in hopeful]
        if awaited := sorted(each for each in self.catalog.away.intersection(new) if each not in self.gone):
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

    def stock(self) -> Stock:
        """A folder's `source_url` may be a page with many pictures, so it is no key."""
        catalog, unmet = self.catalog, dict(self.catalog.usable)
        stock = Stock(dropped=catalog.dropped.copy(), left_out=list(catalog.left_out))
        # Terms that are stated but not understood contradict any license.
        said = [CONFLICT if each.license_note else each.license for each in catalog.listings.values()]
        stock.claims.append(Claims.of(id_prefixes(catalog.listings), said))
        for listing in [unmet.pop(image_id) for image_id in sorted(catalog.away) if image_id in self.gone]:
            stock.dropped[Reason.MISSING_FILE] += 1
            stock.left_out.append(listing.left_out(Reason.MISSING_FILE))
        for shard, image_ids in self._shards():
            admitted = np.array([unmet.pop(image_id, None) is not None for image_id in image_ids], bool)
            ids = id_prefixes(image_ids)
            stock.shards.append(ShardRows(shard, admitted, ids, np.zeros_like(ids), self._listing))
        for image_id, listing in unmet.items():
            if reason := self._failure(image_id):
                stock.dropped[reason] += 1
                stock.left_out.append(listing.left_out(reason))
        return stock

    def _shards(self) -> list[tuple[Shard, list[str]]]:
        shards = (shard for shard in self.folder.shards() if shard.name.startswith(_LISTED))
        return [(shard, shard.metadata(["image_id"])["image_id"].to_pylist()) for shard in shards]

    def _listing(self, record: dict[str, Any]) -> Listing | None:
        return self.catalog.listings.get(record["image_id"])

    def _failure(self, image_id: str) -> Reason | None:
        stored = self.cache.get(("undecodable", DECODER_VERSION, image_id))
        return Reason(stored.decode()) if stored else None


@dataclass(frozen=True)
class _Streamed:
    corpus: StreamedCorpus
    folder: ShardFolder
    config: IndexConfig

    def jobs(self, blank: ShardJob, scratch: Path, *, retry: bool) -> Iterator[ShardJob]:
        ledger = Ledger(self.folder.root, self.corpus, self.config)
        ledger.prepare()
        ledger.forget_shards_missing_from({shard.name for shard in self.folder.shards()})
        if (wanted := ledger.to_fetch(retry=retry)).any() or not ledger.refusals.covers(ledger.limit):
            ledger.require_unchanged()
            limit = max(ledger.limit, ledger.refusals.read()[2])  # Lowering the limit removes nothing.
            read = ledger.refusals.record(ranked_rows(self.corpus, ledger.total, limit), limit)
            for rows in deal((each for each in read if wanted[each[0]]), self.config.compute.shard_rows, scratch):
                name, is_retry = ledger.name_shard(list(rows)), ledger.has_been_tried(list(rows))
                yield replace(blank, name=name, rows=rows, outcome_file=ledger.outcome_file(name), is_retry=is_retry)

    def stock(self) -> Stock:
        ledger = Ledger(self.folder.root, self.corpus, self.config)
        (claims, named, _), names = ledger.refusals.read(), set(ledger.shard_names())
        stock = Stock([], ledger.dropped(), ledger.beyond_limit(), named, [claims])
        for shard in (shard for shard in self.folder.shards() if shard.name in names):
            ids, urls, licenses = shard.metadata(["image_id", "url", "license"]).to_pydict().values()
            stock.add(shard, id_prefixes(ids), _url_keys(urls), licenses, own_listing, self.config.corpus)
        return stock


@dataclass(frozen=True)
class _Embedded:
    corpus: EmbeddedCorpus
    config: CorpusConfig

    def jobs(self, blank: ShardJob, scratch: Path, *, retry: bool) -> Iterator[ShardJob]:
        return iter(())

    def stock(self) -> Stock:
        stock = Stock()
        for shard in ShardFolder(Path(self.corpus.address)).shards(unfinished_too=True):
            table = shard.metadata()
            columns = self.corpus.columns(table.schema.names, shard.metadata_file)
            urls = _url_keys(table[columns.url].to_pylist() if columns.url else [None] * len(table))
            stock.add(shard, np.zeros_like(urls), urls, columns.licenses(table), self.corpus.listing, self.config)
        return stock


def _url_keys(urls: Iterable[str | None]) -> Keys:
    return np.array(list(map(url_key, urls)), np.uint64)
