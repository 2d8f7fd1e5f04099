"""One search over everything that a workspace has: shards, and a search service."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from visual_explica.core.cache import Cache
from visual_explica.core.files import digest
from visual_explica.core.settings import IndexConfig
from visual_explica.corpus.columns import Columns
from visual_explica.corpus.kinds.clip_retrieval import clip_retrieval_listing
from visual_explica.corpus.licenses import license_objection
from visual_explica.index.picture_access import PictureAccess
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.index.second_pass import SecondPass, second_pass_depth
from visual_explica.pictures.records import Listing, Vectors
from visual_explica.search.embedder import Embedder
from visual_explica.search.nearest import Match
from visual_explica.search.service import search_service
from visual_explica.search.top_lists import TopLists

# A service cannot filter by license, so it is asked for this many times more.
_SERVICE_MARGIN = 3


@dataclass(frozen=True, slots=True)
class ShardHit:
    """There are many, so each reads its row only when asked."""

    score: float
    rows: SearchableRows
    match: Match
    second_pass: SecondPass

    def listing(self) -> Listing:
        return self.rows.listing(self.match.shard, self.match.row)

    def vector(self) -> Vectors | None:
        if self.match.shard.is_merged:
            return self.second_pass.kept(self.listing())
        return np.array(self.match.shard.vectors()[self.match.row], np.float32)


@dataclass(frozen=True, slots=True)
class ServedHit:
    score: float
    served: Listing

    def listing(self) -> Listing:
        return self.served

    def vector(self) -> Vectors | None:
        return None


Hit = ShardHit | ServedHit


class PictureSearch:
    def __init__(
        self, rows: SearchableRows, pictures: PictureAccess, embedder: Embedder, config: IndexConfig, cache: Cache
    ) -> None:
        self._second_pass = SecondPass(rows, pictures, embedder)
        self._cache = cache
        self._rows = rows
        self._pictures = pictures
        self._embedder = embedder
        self._config = config

    @property
    def is_empty(self) -> bool:
        return not self._rows.counts.indexed and not self._config.service

    @property
    def signature(self) -> str | None:
        """A value that changes whenever the results could, or None if that cannot be known.

        It cannot be known with a search service, whose index is not seen, or while a folder's pictures are missing.
        """
        if self._config.service or self.is_empty or self._pictures.away():
            return None
        return digest(self._rows.signature, self._embedder.identity.model_dump())

    def search(self, texts: Sequence[str], k: int) -> list[list[Hit]]:
        """Each text's k best hits, best first."""
        if not texts:
            return []
        queries = self._embedder.embed_texts(texts)
        depth = max(k, second_pass_depth(self._rows.counts.merged))
        rescored = self._second_pass.rescore(queries, self._top(queries, depth, merged=True))
        exact = self._top(queries, k, merged=False)
        own = (
            [ShardHit(m.score, self._rows, m, self._second_pass) for m in (*one, *other)]
            for one, other in zip(exact, rescored, strict=True)
        )
        both = zip(own, self._served(queries, k), strict=True)
        return [heapq.nlargest(k, [*hits, *served], key=lambda hit: hit.score) for hits, served in both]

    def best_scores(self, queries: Vectors) -> Vectors:
        """Each query's in the shards, with no second pass."""
        found = zip(*(self._top(queries, 1, merged=each) for each in (False, True)), strict=True)
        return np.array([max((m.score for m in (*one, *other)), default=-1) for one, other in found], np.float32)

    def _top(self, queries: Vectors, k: int, *, merged: bool) -> list[list[Match]]:
        """Merged scores cannot be compared with exact ones."""
        parts = [part for part in self._rows.parts if part.shard.is_merged == merged]
        return TopLists(parts, merged, self._cache, lambda: self._embedder.device).search(queries, k)

    def _served(self, queries: Vectors, k: int) -> list[list[Hit]]:
        config = self._config
        if not config.service:
            return [[] for _ in queries]
        rankings = search_service(config.service, config.service_index, queries, k * _SERVICE_MARGIN)
        columns = Columns(list(dict.fromkeys(name for hits in rankings for hit in hits for name in hit)), config.corpus)
        columns.require("The search service's reply (see its columns_to_return)", url=False)
        found = (
            [ServedHit(hit["similarity"], clip_retrieval_listing(hit, columns)) for hit in hits] for hits in rankings
        )
        return [[hit for hit in hits if not license_objection(hit.served.license, config.corpus)] for hits in found]
