"""One search over everything that a workspace has: exact shards, and the rougher searches that propose rows."""

import heapq
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from visual_explica.core.cache import Cache
from visual_explica.core.files import digest
from visual_explica.core.reasons import OUT_OF_REACH, Reason
from visual_explica.core.settings import IndexConfig
from visual_explica.corpus.columns import Columns
from visual_explica.corpus.kinds.clip_retrieval import clip_retrieval_listing
from visual_explica.corpus.licenses import UNKNOWN, family, license_objection
from visual_explica.corpus.sources.source import Source
from visual_explica.index.picture_access import PictureAccess
from visual_explica.index.proposals import Proposals
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.index.second_pass import ExactVectors, second_pass_depth
from visual_explica.pictures.records import Listing, SearchText, Vectors
from visual_explica.search.embedder import Embedder
from visual_explica.search.nearest import Match
from visual_explica.search.service import search_service
from visual_explica.search.shards import Pass
from visual_explica.search.top_lists import TopLists

log = logging.getLogger(__name__)

# A service cannot filter by license, so it is asked for this many times as many hits as are wanted.
_SERVICE_MARGIN = 3
# The score of a proposed picture that is out of reach. It might be the best, so a build waits for it.
UNSCORED = 1.0


@dataclass(frozen=True, slots=True)
class ShardHit:
    """A picture that was found in an exact shard. There are many of these, so each reads its row only when asked."""

    score: float
    rows: SearchableRows
    match: Match

    def listing(self) -> Listing:
        """Returns the picture's listing."""
        return self.rows.listing(self.match.shard, self.match.row)

    def vector(self) -> Vectors | None:
        """Returns the picture's exact vector."""
        return np.array(self.match.shard.vectors()[self.match.row], np.float32)


@dataclass(frozen=True, slots=True)
class ProposedHit:
    """A picture that a source, a first pass or the search service has proposed."""

    score: float
    proposed: Listing
    exact: ExactVectors

    def listing(self) -> Listing:
        """Returns the picture's listing."""
        return self.proposed

    def vector(self) -> Vectors | None:
        """Returns the picture's exact vector, or None if none has been made."""
        return self.exact.cached(self.proposed)


Hit = ShardHit | ProposedHit

# A query's proposed pictures, each with its rough score if it has one on the exact scores' scale.
_Proposed = dict[Listing, float | None]


class PictureSearch:
    """Finds the pictures that best match texts. `proposals` has an entry for each source that proposes rows."""

    def __init__(
        self,
        rows: SearchableRows,
        sources: Sequence[Source],
        *,
        pictures: PictureAccess,
        embedder: Embedder,
        config: IndexConfig,
        cache: Cache,
        dry_run: bool = False,
        give_up: bool = False,
    ) -> None:
        self._exact = ExactVectors(pictures, embedder)
        self._in_float32 = ExactVectors(pictures, embedder.in_float32)
        self.proposals = [
            Proposals(source, pictures, self._exact, config, dry_run=dry_run, give_up=give_up) for source in sources
        ]
        self._cache = cache
        self._rows = rows
        self._pictures = pictures
        self._embedder = embedder
        self._config = config

    @property
    def is_empty(self) -> bool:
        """Says whether there is nothing to search."""
        return not self._rows.counts.indexed and not self._config.service and not self.proposals

    @property
    def signature(self) -> str | None:
        """Returns a value that changes whenever the results could, or None if that cannot be known.

        It cannot be known with a search service, whose index is not seen, or while a folder's pictures are missing.
        """
        if self._config.service or self.is_empty or self._pictures.away():
            return None
        sources = [each.signature for each in self.proposals]
        return digest(self._rows.signature, self._embedder.identity.model_dump(), sources)

    def postponed(self, text: str) -> str | None:
        """Says why a source could not answer the last search for this text, if one could not."""
        return next((each.postponed[text] for each in self.proposals if text in each.postponed), None)

    def search(self, texts: Sequence[str | SearchText], k: int) -> list[list[Hit]]:
        """Returns each text's k best hits, best first. Any that are `UNSCORED` come before those."""
        if not texts:
            return []
        queries = [SearchText(text) if isinstance(text, str) else text for text in texts]
        plain_texts = [query.text for query in queries]
        vectors = self._embedder.embed_texts(plain_texts)
        finalists = self._config.encoder.finalists
        depth = max(k, finalists)
        exact = self._search_shards(plain_texts, depth, Pass.EXACT)
        rescored = self._rescore(vectors, self._propose(queries, vectors, depth), self._exact)
        served = self._search_service(vectors, depth)

        rankings = []
        for matches, rescored_hits, served_hits in zip(exact, rescored, served, strict=True):
            hits: list[Hit] = [ShardHit(match.score, self._rows, match) for match in matches]
            rankings.append(_best(depth, [*hits, *rescored_hits, *served_hits]))
        if finalists:
            rankings = self._with_finalists_rescored(plain_texts, rankings, finalists)
        return [_best(k, hits) for hits in rankings]

    def _with_finalists_rescored(
        self, texts: Sequence[str], rankings: Sequence[list[Hit]], finalists: int
    ) -> list[list[Hit]]:
        """Returns the same hits, of which the first `finalists` of each ranking have their scores in float32."""
        proposed: list[_Proposed] = [{hit.listing(): hit.score for hit in hits[:finalists]} for hits in rankings]
        rescored = self._rescore(self._embedder.in_float32.embed_texts(texts), proposed, self._in_float32)
        return [[*best, *hits[finalists:]] for best, hits in zip(rescored, rankings, strict=True)]

    def _propose(self, queries: Sequence[SearchText], vectors: Vectors, k: int) -> list[_Proposed]:
        """Returns the pictures that the first passes and the sources propose for each query."""
        proposed: list[_Proposed] = [{} for _ in queries]
        for first_pass in (Pass.CLIP, Pass.MERGED):
            depth = max(k, second_pass_depth(first_pass, self._rows.count_of(first_pass)))
            rankings = self._search_shards([query.text for query in queries], depth, first_pass)
            for pictures, matches in zip(proposed, rankings, strict=True):
                for match in matches:
                    listing = self._rows.listing(match.shard, match.row)
                    pictures[listing] = None if first_pass is Pass.CLIP else match.score
        found = [each.find(queries, vectors) for each in self.proposals]
        disputed = self._disputed() if found else set()
        for by_query in found:
            for pictures, listings in zip(proposed, by_query, strict=True):
                pictures.update({listing: None for listing in listings if listing.image_id not in disputed})
        return proposed

    def _disputed(self) -> set[str | None]:
        """Returns the ids of the proposed pictures to which another source, or the index, gives another license."""
        listings = {picture for each in self.proposals for found in each.all_found() for picture in found.pictures}
        licenses = defaultdict(set)
        for listing in listings:
            if listing.license != UNKNOWN:
                licenses[listing.image_id].add(family(listing.license))
        disputed = {image_id for image_id, codes in licenses.items() if len(codes) > 1}
        return disputed | {listing.image_id for listing in listings if self._pictures.is_disputed(listing)}

    def _rescore(self, vectors: Vectors, proposed: Sequence[_Proposed], exact: ExactVectors) -> list[list[Hit]]:
        """Returns each query's proposed pictures with exact scores, in any order.

        A picture that is gone for good is left out. One that is out of reach for now keeps its rough score, or is
        `UNSCORED`, so that a build waits for it as it would for any other.
        """
        queries_of = defaultdict(list)
        for number, pictures in enumerate(proposed):
            for listing in pictures:
                queries_of[listing].append(number)
        rescored: list[list[Hit]] = [[] for _ in proposed]
        out_of_reach = []
        for listing, outcome in exact.of(queries_of):
            if isinstance(outcome, Reason) and outcome not in OUT_OF_REACH:
                continue
            if isinstance(outcome, Reason):
                out_of_reach.append(listing.location)
            for number in queries_of[listing]:
                score = proposed[number][listing] if isinstance(outcome, Reason) else float(outcome @ vectors[number])
                rescored[number].append(ProposedHit(UNSCORED if score is None else score, listing, exact))
        if out_of_reach:
            log.warning(
                "Out of reach for now, and so not scored again: %s (%d in all).", out_of_reach[0], len(out_of_reach)
            )
        return rescored

    def best_scores(self, texts: Sequence[str], first_pass: Pass) -> Vectors:
        """Returns each text's best score in the shards of one pass. It is -1 if they have no picture."""
        rankings = self._search_shards(texts, 1, first_pass)
        return np.array([matches[0].score if matches else -1 for matches in rankings], np.float32)

    def _search_shards(self, texts: Sequence[str], k: int, first_pass: Pass) -> list[list[Match]]:
        """Searches the shards of one pass, since the scores of different ones cannot be compared."""
        parts = [part for part in self._rows.parts if part.shard.first_pass is first_pass]
        if not parts:
            return [[] for _ in texts]
        queries = self._embedder.for_pass(first_pass).embed_texts(texts)
        return TopLists(parts, first_pass, self._cache, lambda: self._embedder.device).search(queries, k)

    def _search_service(self, queries: Vectors, k: int) -> list[list[Hit]]:
        """Returns the service's hits whose licenses are allowed, for each query. Its scores are taken as exact."""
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
            hits = [
                ProposedHit(record["similarity"], clip_retrieval_listing(record, columns), self._exact)
                for record in records
            ]
            rankings.append([hit for hit in hits if not license_objection(hit.proposed.license, config.corpus)])
        return rankings


def _best(k: int, hits: Sequence[Hit]) -> list[Hit]:
    """Returns the unscored hits, and then the k best of the others."""
    unscored = sum(hit.score == UNSCORED for hit in hits)
    return heapq.nlargest(k + unscored, hits, key=lambda hit: hit.score)
