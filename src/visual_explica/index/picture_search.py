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

# A service cannot filter by license, so it is asked for this many times as many hits as are wanted.
_SERVICE_MARGIN = 3


@dataclass(frozen=True, slots=True)
class ShardHit:
    """A picture that was found in a shard. There are many of these, so each reads its row only when asked."""

    score: float
    rows: SearchableRows
    match: Match
    second_pass: SecondPass

    def listing(self) -> Listing:
        """Returns the picture's listing."""
        return self.rows.listing(self.match.shard, self.match.row)

    def vector(self) -> Vectors | None:
        """Returns the picture's exact vector, or None if its shard is merged and the second pass has not made one."""
        if self.match.shard.is_merged:
            return self.second_pass.cached_vector(self.listing())
        return np.array(self.match.shard.vectors()[self.match.row], np.float32)


@dataclass(frozen=True, slots=True)
class ServedHit:
    """A picture that the search service found."""

    score: float
    served: Listing

    def listing(self) -> Listing:
        """Returns the picture's listing."""
        return self.served

    def vector(self) -> Vectors | None:
        """Returns None, because a service's hits come without their vectors."""
        return None


Hit = ShardHit | ServedHit


class PictureSearch:
    """Finds the pictures that best match texts, in the shards and in the search service if there is one."""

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
        """Says whether there is nothing to search."""
        return not self._rows.counts.indexed and not self._config.service

    @property
    def signature(self) -> str | None:
        """Returns a value that changes whenever the results could, or None if that cannot be known.

        It cannot be known with a search service, whose index is not seen, or while a folder's pictures are missing.
        """
        if self._config.service or self.is_empty or self._pictures.away():
            return None
        return digest(self._rows.signature, self._embedder.identity.model_dump())

    def search(self, texts: Sequence[str], k: int) -> list[list[Hit]]:
        """Returns each text's k best hits, best first."""
        if not texts:
            return []
        queries = self._embedder.embed_texts(texts)
        depth = max(k, second_pass_depth(self._rows.counts.merged))
        rescored = self._second_pass.rescore(queries, self._search_shards(queries, depth, merged=True))
        exact = self._search_shards(queries, k, merged=False)
        served = self._search_service(queries, k)

        rankings = []
        for exact_matches, rescored_matches, served_hits in zip(exact, rescored, served, strict=True):
            matches = exact_matches + rescored_matches
            hits: list[Hit] = [ShardHit(match.score, self._rows, match, self._second_pass) for match in matches]
            hits += served_hits
            rankings.append(heapq.nlargest(k, hits, key=lambda hit: hit.score))
        return rankings

    def best_scores(self, queries: Vectors) -> Vectors:
        """Returns each query's best score in the shards, without a second pass. It is -1 if nothing is found."""
        exact = self._search_shards(queries, 1, merged=False)
        merged = self._search_shards(queries, 1, merged=True)
        best = []
        for exact_matches, merged_matches in zip(exact, merged, strict=True):
            scores = [match.score for match in exact_matches + merged_matches]
            best.append(max(scores, default=-1))
        return np.array(best, np.float32)

    def _search_shards(self, queries: Vectors, k: int, *, merged: bool) -> list[list[Match]]:
        """Searches either the merged shards or the exact ones, since their scores cannot be compared."""
        parts = [part for part in self._rows.parts if part.shard.is_merged == merged]
        return TopLists(parts, merged, self._cache, lambda: self._embedder.device).search(queries, k)

    def _search_service(self, queries: Vectors, k: int) -> list[list[Hit]]:
        """Returns the service's hits whose licenses are allowed, for each query. Without a service there are none."""
        config = self._config
        if not config.service:
            return [[] for _ in queries]
        replies = search_service(config.service, config.service_index, queries, k * _SERVICE_MARGIN)
        column_names: dict[str, None] = {}  # The keys are a set that keeps its order.
        for records in replies:
            for record in records:
                column_names.update(dict.fromkeys(record))
        if not column_names:
            return [[] for _ in queries]
        columns = Columns(list(column_names), config.corpus)
        columns.require("The search service's reply (see its columns_to_return)", url=False)

        rankings: list[list[Hit]] = []
        for records in replies:
            hits = [ServedHit(record["similarity"], clip_retrieval_listing(record, columns)) for record in records]
            rankings.append([hit for hit in hits if not license_objection(hit.served.license, config.corpus)])
        return rankings
