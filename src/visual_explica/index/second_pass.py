"""Embeds exactly the pictures that a merged first pass puts near the top of some query, and keeps those vectors."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice

import numpy as np

from visual_explica.core.cache import Cache
from visual_explica.core.progress import bar
from visual_explica.core.reasons import OUT_OF_REACH, Reason
from visual_explica.core.threads import CORES, in_parallel
from visual_explica.index.picture_access import PictureAccess
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.pictures.decoder import UnusableImageError, decode
from visual_explica.pictures.records import Listing, Vectors
from visual_explica.search.embedder import Embedder
from visual_explica.search.nearest import Match
from visual_explica.search.preprocessing import Pixels
from visual_explica.search.shards import Shard
from visual_explica.search.towers import DECODED_SIDE, Tower

log = logging.getLogger(__name__)

# Fitted to keep 98.5% of the exact top 10. `make bench WHAT=first_pass` has the evidence.
_DEPTH_AT_1000, _DEPTH_EXPONENT = 66, 0.33
# Enough rows to keep many hosts busy.
_FETCHED_TOGETHER = 2000


def second_pass_depth(pictures: float) -> int:
    """How far down a query's merged ranking of so many pictures to go."""
    return math.ceil(_DEPTH_AT_1000 * math.pow(max(1, pictures / 1000), _DEPTH_EXPONENT))


class SecondPass:
    def __init__(self, rows: SearchableRows, pictures: PictureAccess, embedder: Embedder, cache: Cache) -> None:
        self._rows = rows
        self._pictures = pictures
        self._embedder = embedder
        self._cache = cache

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
        stored = self._cache.get(self._key(listing))
        return np.frombuffer(stored, np.float16).astype(np.float32) if stored else None

    def _key(self, listing: Listing) -> object:
        return "exact vector", self._embedder.identity.model_dump(), listing.image_id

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
        """As a shard of exact vectors would have them."""
        tower = self._embedder.tower
        for start in range(0, len(listings), _FETCHED_TOGETHER):
            with closing(self._pictures.stream(listings[start : start + _FETCHED_TOGETHER])) as fetched:
                while batch := dict(islice(fetched, 16 * CORES)):
                    prepared = dict(zip(batch, in_parallel(partial(_prepare, tower), batch.values()), strict=True))
                    yield from ((listing, each) for listing, each in prepared.items() if isinstance(each, Reason))
                    if usable := {listing: each for listing, each in prepared.items() if not isinstance(each, Reason)}:
                        vectors = tower.embed(list(usable.values())).astype(np.float16)
                        self._cache.put_many(zip(map(self._key, usable), map(bytes, vectors), strict=True))
                        yield from zip(usable, vectors.astype(np.float32), strict=True)


def _prepare(tower: Tower, data: bytes | Reason) -> Pixels | Reason:
    try:
        return data if isinstance(data, Reason) else tower.prepare(decode(data, DECODED_SIDE))
    except UnusableImageError as error:
        return error.reason
