"""Gives exact scores to the best matches in merged shards.

A merged shard's vectors come from a faster, rougher first pass. The pictures that they put near the top of some query
are fetched and embedded again by the exact model, and those vectors are cached.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice

from visual_explica.core.progress import bar
from visual_explica.core.reasons import OUT_OF_REACH, Reason
from visual_explica.core.threads import CORES
from visual_explica.index.picture_access import PictureAccess
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.pictures.records import Listing, Vectors
from visual_explica.search.embedder import Embedder
from visual_explica.search.nearest import Match
from visual_explica.search.shards import Shard

log = logging.getLogger(__name__)

# These two are fitted to keep 98.5% of the exact top 10. `make bench WHAT=first_pass` has the evidence.
_DEPTH_AT_1000 = 66
_DEPTH_EXPONENT = 0.33
# This many rows keep many hosts busy.
_FETCHED_TOGETHER = 2000

_ShardRow = tuple[Shard, int]


def second_pass_depth(pictures: float) -> int:
    """Returns how many of a query's best merged matches to rescore, when that many pictures are in merged shards."""
    thousands = max(1, pictures / 1000)
    return math.ceil(_DEPTH_AT_1000 * math.pow(thousands, _DEPTH_EXPONENT))


class SecondPass:
    """Rescores matches from merged shards with exact vectors."""

    def __init__(self, rows: SearchableRows, pictures: PictureAccess, embedder: Embedder) -> None:
        self._rows = rows
        self._pictures = pictures
        self._embedder = embedder

    def rescore(self, queries: Vectors, rankings: Sequence[Sequence[Match]]) -> list[list[Match]]:
        """Returns each query's matches with exact scores, in any order.

        A picture that is gone for good is left out. One that is out of reach for now keeps its rough score, so that a
        build waits for it as it would for any other.
        """
        # For each row: the number of each query that found it, and its rough score for that query.
        found_by = defaultdict[_ShardRow, list[tuple[int, float]]](list)
        for query_number, ranking in enumerate(rankings):
            for match in ranking:
                found_by[match.shard, match.row].append((query_number, match.score))
        by_shard_name = sorted(found_by, key=lambda shard_row: shard_row[0].name)

        rescored: list[list[Match]] = [[] for _ in queries]
        out_of_reach = []
        for (shard, row), outcome in self._exact_vectors(by_shard_name):
            if not isinstance(outcome, Reason):
                for query_number, _ in found_by[shard, row]:
                    exact_score = float(outcome @ queries[query_number])
                    rescored[query_number].append(Match(shard, row, exact_score))
            elif outcome in OUT_OF_REACH:
                for query_number, rough_score in found_by[shard, row]:
                    rescored[query_number].append(Match(shard, row, rough_score))
                out_of_reach.append(self._rows.listing(shard, row).location)
        if out_of_reach:
            log.warning(
                "Out of reach for now, and so with a rough score: %s (%d in all).", out_of_reach[0], len(out_of_reach)
            )
        return rescored

    def cached_vector(self, listing: Listing) -> Vectors | None:
        """Returns the picture's exact vector, or None if none has been made."""
        return self._embedder.cached_vector(listing.image_id or "")

    def _exact_vectors(self, shard_rows: Sequence[_ShardRow]) -> Iterator[tuple[_ShardRow, Vectors | Reason]]:
        """Yields each row with its exact vector or the reason that it has none. The cached ones come first."""
        missing: dict[Listing, _ShardRow] = {}
        for shard_row in shard_rows:
            listing = self._rows.listing(*shard_row)
            vector = self.cached_vector(listing)
            if vector is None:
                missing[listing] = shard_row
            else:
                yield shard_row, vector
        if missing:
            with bar("Fetching the best hits", len(missing)) as advance:
                for listing, outcome in self._fetch_and_embed(list(missing)):
                    yield missing[listing], outcome
                    advance(1)

    def _fetch_and_embed(self, listings: Sequence[Listing]) -> Iterator[tuple[Listing, Vectors | Reason]]:
        for start in range(0, len(listings), _FETCHED_TOGETHER):
            with closing(self._pictures.stream(listings[start : start + _FETCHED_TOGETHER])) as fetched:
                while batch := dict(islice(fetched, 16 * CORES)):
                    yield from self._embed(batch)

    def _embed(self, batch: Mapping[Listing, bytes | Reason]) -> Iterator[tuple[Listing, Vectors | Reason]]:
        """Embeds the pictures that were fetched, and passes on the reasons of those that were not."""
        files = {listing.image_id or "": data for listing, data in batch.items() if isinstance(data, bytes)}
        vectors = self._embedder.embed_files(files)
        for listing, data in batch.items():
            if isinstance(data, Reason):
                yield listing, data
            else:
                yield listing, vectors[listing.image_id or ""]
