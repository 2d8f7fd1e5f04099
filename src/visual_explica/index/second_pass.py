"""Embeds exactly the pictures that a merged first pass puts near the top of some query, and keeps those vectors."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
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

# Fitted to keep 98.5% of the exact top 10. `make bench WHAT=first_pass` has the evidence.
_DEPTH_AT_1000, _DEPTH_EXPONENT = 66, 0.33
# Enough rows to keep many hosts busy.
_FETCHED_TOGETHER = 2000


def second_pass_depth(pictures: float) -> int:
    """How far down a query's merged ranking of so many pictures to go."""
    return math.ceil(_DEPTH_AT_1000 * math.pow(max(1, pictures / 1000), _DEPTH_EXPONENT))


class SecondPass:
    def __init__(self, rows: SearchableRows, pictures: PictureAccess, embedder: Embedder) -> None:
        self._rows = rows
        self._pictures = pictures
        self._embedder = embedder

    def rescore(self, queries: Vectors, rankings: Sequence[Sequence[Match]]) -> list[list[Match]]:
        """With exact scores, in any order. A picture that is gone is left out.

        One that is out of reach for now keeps its rough score, so that a build waits for it as it would for any.
        """
        askers = defaultdict[tuple[Shard, int], list[tuple[int, float]]](list)
        for at, match in ((at, match) for at, ranking in enumerate(rankings) for match in ranking):
            askers[match.shard, match.row].append((at, match.score))
        found, rough = [list[Match]() for _ in queries], []
        for place, outcome in self._vectors(sorted(askers, key=lambda each: each[0].name)):
            for at, score in askers[place]:
                if not isinstance(outcome, Reason):
                    found[at].append(Match(*place, float(outcome @ queries[at])))
                elif outcome in OUT_OF_REACH:
                    found[at].append(Match(*place, score))
            if isinstance(outcome, Reason) and outcome in OUT_OF_REACH:
                rough.append(self._rows.listing(*place).location)
        if rough:
            log.warning("Out of reach for now, and so with a rough score: %s (%d in all).", rough[0], len(rough))
        return found

    def kept(self, listing: Listing) -> Vectors | None:
        return self._embedder.cached_vector(listing.image_id or "")

    def _vectors(self, places: Sequence[tuple[Shard, int]]) -> Iterator[tuple[tuple[Shard, int], Vectors | Reason]]:
        missing: dict[Listing, tuple[Shard, int]] = {}
        for place in places:
            if (vector := self.kept(listing := self._rows.listing(*place))) is None:
                missing[listing] = place
            else:
                yield place, vector
        if missing:
            with bar("Fetching the best hits", len(missing)) as advance:
                for listing, outcome in self._embed(list(missing)):
                    yield missing[listing], outcome
                    advance(1)

    def _embed(self, listings: Sequence[Listing]) -> Iterator[tuple[Listing, Vectors | Reason]]:
        """Fetches the pictures, and yields each one's exact vector or the reason that it has none."""
        for start in range(0, len(listings), _FETCHED_TOGETHER):
            with closing(self._pictures.stream(listings[start : start + _FETCHED_TOGETHER])) as fetched:
                while batch := dict(islice(fetched, 16 * CORES)):
                    files = {listing.image_id or "": data for listing, data in batch.items() if isinstance(data, bytes)}
                    vectors = self._embedder.embed_files(files)
                    for listing, data in batch.items():
                        yield listing, data if isinstance(data, Reason) else vectors[listing.image_id or ""]
