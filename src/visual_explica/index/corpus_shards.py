"""The three ways in which a corpus's rows become shards. Nothing else tells corpora apart."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from visual_explica.core.cache import Cache
from visual_explica.core.files import digest
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import CorpusConfig, IndexConfig
from visual_explica.corpus.catalog import Catalog
from visual_explica.corpus.corpus import Corpus, EmbeddedCorpus, LeftOut, StreamedCorpus
from visual_explica.corpus.ledger import Ledger
from visual_explica.corpus.licenses import license_objection
from visual_explica.corpus.sampling import deal
from visual_explica.index.shard_jobs import ShardJob, ShardResult
from visual_explica.pictures.records import Listing
from visual_explica.search.known_vectors import id_prefixes
from visual_explica.search.shards import Shard, ShardFolder, own_listing

_LISTED = "files-"
# An interruption loses well under a minute's work on two cores.
_LISTED_ROWS_PER_SHARD = 256


@dataclass(frozen=True)
class ShardRows:
    """Shards only grow, so the rows that a search may not find are masked instead.

    `id_prefixes` is by row, and None where the ids are not known. `listing` reads a record of the shard's metadata.
    """

    shard: Shard
    admitted: npt.NDArray[np.bool_]
    id_prefixes: npt.NDArray[np.uint64] | None
    listing: Callable[[dict[str, Any]], Listing]


@dataclass
class Stock:
    """What a corpus has in the index now, and why it lacks its other rows."""

    shards: list[ShardRows] = field(default_factory=list)
    dropped: Counter[Reason] = field(default_factory=Counter)
    beyond_limit: int = 0


class CorpusShards(Protocol):
    def jobs(self, blank: ShardJob, scratch: Path, *, retry: bool) -> Iterator[ShardJob]:
        """Prepares the shards that are missing. `retry` gives passing failures another try."""

    def stock(self) -> Stock: ...


def corpus_shards(
    corpora: Sequence[Corpus], catalog: Catalog, folder: ShardFolder, config: IndexConfig, cache: Cache
) -> list[CorpusShards]:
    """`catalog` has the listed ones. Of identical pictures, the first in this order is searched."""
    streamed = {each.key: each for each in corpora if isinstance(each, StreamedCorpus)}
    return [
        _Listed(catalog, folder, cache),
        *(_Streamed(each, folder, config) for each in streamed.values()),
        *(_Embedded(each, config.corpus) for each in corpora if isinstance(each, EmbeddedCorpus)),
    ]


def clear_unfinished(folder: ShardFolder) -> None:
    """A shard is its vectors, its metadata and, if streamed, its outcomes. Whatever lacks a part is made again."""
    finished = {shard.name for shard in folder.shards()}
    recorded = {path.stem for path in folder.root.glob("outcomes/*/*.parquet")}
    for shard in folder.shards(unfinished_too=True):
        if shard.name not in finished or not (shard.name in recorded or shard.name.startswith(_LISTED)):
            shard.delete()


def record_unusable(result: ShardResult, cache: Cache) -> None:
    for image_id, reason in result.unusable.items():
        cache.put(("undecodable", image_id), reason.encode())


@dataclass(frozen=True)
class _Listed:
    catalog: Catalog
    folder: ShardFolder
    cache: Cache

    def jobs(self, blank: ShardJob, scratch: Path, *, retry: bool) -> Iterator[ShardJob]:
        embedded = {image_id for _, image_ids in self._shards() for image_id in image_ids.to_pylist()}
        hopeful = (None, Reason.MISSING_FILE, Reason.CHANGED)
        new = [each for each in self.catalog.usable if each not in embedded and self._failure(each) in hopeful]
        for start in range(0, len(new), _LISTED_ROWS_PER_SHARD):
            image_ids = new[start : start + _LISTED_ROWS_PER_SHARD]
            rows = {number: self.catalog.usable[image_id] for number, image_id in enumerate(image_ids)}
            yield replace(blank, name=f"{_LISTED}{digest(image_ids)[:12]}", rows=rows)

    def stock(self) -> Stock:
        stock, unmet, left_out = Stock(dropped=self.catalog.dropped.copy()), dict(self.catalog.usable), LeftOut()
        for shard, image_ids in self._shards():
            admitted = np.array([unmet.pop(image_id, None) is not None for image_id in image_ids.to_pylist()], bool)
            stock.shards.append(ShardRows(shard, admitted, id_prefixes(image_ids), self._listing))
        for image_id, listing in unmet.items():
            if reason := self._failure(image_id):
                stock.dropped[left_out.warn(listing.location, reason)] += 1
        return stock

    def _shards(self) -> list[tuple[Shard, pa.ChunkedArray]]:
        shards = (shard for shard in self.folder.shards() if shard.name.startswith(_LISTED))
        return [(shard, shard.metadata(["image_id"])["image_id"]) for shard in shards]

    def _listing(self, record: dict[str, Any]) -> Listing:
        return self.catalog.usable[record["image_id"]]

    def _failure(self, image_id: str) -> Reason | None:
        stored = self.cache.get(("undecodable", image_id))
        return Reason(stored.decode()) if stored else None


@dataclass(frozen=True)
class _Streamed:
    corpus: StreamedCorpus
    folder: ShardFolder
    config: IndexConfig

    def jobs(self, blank: ShardJob, scratch: Path, *, retry: bool) -> Iterator[ShardJob]:
        ledger = Ledger(self.folder.root, self.corpus, self.config)
        ledger.record_total()
        ledger.forget_shards_missing_from({shard.name for shard in self.folder.shards()})
        if (wanted := ledger.to_fetch(retry=retry)).any():
            ledger.require_unchanged()
            for rows in deal(self.corpus, ledger.total, wanted, self.config.compute.shard_rows, scratch):
                name, is_retry = ledger.name_shard(list(rows)), ledger.has_been_tried(list(rows))
                yield replace(blank, name=name, rows=rows, outcome_file=ledger.outcome_file(name), is_retry=is_retry)

    def stock(self) -> Stock:
        ledger = Ledger(self.folder.root, self.corpus, self.config)
        stock, names = Stock([], ledger.dropped(), ledger.beyond_limit()), set(ledger.shard_names())
        for shard in (shard for shard in self.folder.shards() if shard.name in names):
            table = shard.metadata(["image_id", "license"])
            admitted = _admit(table["license"].to_pylist(), self.config.corpus, stock.dropped)
            stock.shards.append(ShardRows(shard, admitted, id_prefixes(table["image_id"]), own_listing))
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
            admitted = _admit(self.corpus.licenses(shard.metadata(), shard.metadata_file), self.config, stock.dropped)
            stock.shards.append(ShardRows(shard, admitted, None, self.corpus.listing))
        return stock


def _admit(licenses: Iterable[str], config: CorpusConfig, dropped: Counter[Reason]) -> npt.NDArray[np.bool_]:
    """Counts the others in `dropped`."""
    objections = [license_objection(code, config) for code in licenses]
    dropped.update(filter(None, objections))
    return np.array([objection is None for objection in objections], bool)
