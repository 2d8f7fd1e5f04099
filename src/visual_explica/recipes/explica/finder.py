"""One search over everything that a workspace has: its own shards, clip-retrieval's, and a search service."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from visual_explica.corpus.columns import Columns
from visual_explica.corpus.licenses import license_objection
from visual_explica.pictures.records import Listing
from visual_explica.recipes.explica.build import Build
from visual_explica.recipes.explica.holdings import Holdings, foreign_listing
from visual_explica.search.nearest import Match, search_parts
from visual_explica.search.service import search_service
from visual_explica.search.shards import Vectors

# A service cannot filter by license, so it is asked for this many times more.
_SERVICE_MARGIN = 3


@dataclass(frozen=True)
class Served:
    listing: Listing
    score: float


Hit = Match | Served


class Finder:
    def __init__(self, build: Build) -> None:
        self._build = build
        self._holdings = Holdings(build)

    @property
    def is_empty(self) -> bool:
        return not self._holdings.size and not self._build.config.search.service

    def search(self, texts: Sequence[str], k: int) -> list[list[Hit]]:
        """Each text's k best hits, best first."""
        if not texts:
            return []
        embedder = self._build.embedder
        queries = embedder.embed_texts(texts)
        matches = search_parts(self._holdings.parts, queries, k, lambda: embedder.device)
        served = self._served(queries, k)
        return [
            heapq.nlargest(k, [*own, *more], key=lambda hit: hit.score)
            for own, more in zip(matches, served, strict=True)
        ]

    def listing(self, hit: Hit) -> Listing:
        return hit.listing if isinstance(hit, Served) else self._holdings.listing(hit.shard, hit.row)

    def vector(self, hit: Hit, image_id: str) -> Vectors:
        if isinstance(hit, Served):
            return self._build.embedding(image_id)
        return np.array(hit.shard.vectors()[hit.row], np.float32)

    def _served(self, queries: Vectors, k: int) -> list[list[Served]]:
        search, corpus = self._build.config.search, self._build.config.corpus
        if not search.service:
            return [[] for _ in queries]
        rankings = search_service(search.service, search.service_index, queries, k * _SERVICE_MARGIN)
        columns = Columns(list(dict.fromkeys(name for hits in rankings for hit in hits for name in hit)), corpus)
        columns.require("The search service's reply (see its columns_to_return)", url=False)
        listed = ([Served(foreign_listing(hit, columns), hit["similarity"]) for hit in hits] for hits in rankings)
        return [[hit for hit in hits if not license_objection(hit.listing.license, corpus)] for hits in listed]
