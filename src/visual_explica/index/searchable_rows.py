"""Which rows of which shards a search may find, the counts of those that it may not, and what they say of a picture."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Computation
from visual_explica.core.reasons import PASSING_FAILURES, Reason
from visual_explica.core.status import CorpusCounts
from visual_explica.corpus.claims import url_key
from visual_explica.corpus.licenses import CONFLICT, UNKNOWN, merge_listings
from visual_explica.index.corpus_shards import CorpusShards
from visual_explica.index.row_masks import load_row_masks
from visual_explica.pictures.records import Listing, Picture, Vectors
from visual_explica.search.nearest import Part
from visual_explica.search.shards import Shard

_LINES = TypeAdapter(list[str])
_DISPUTES = Computation("license disputes", version=1, settings=None)


class SearchableRows:
    """The index as it is, finished or not. `left_out` has a line for each row that the user may not expect to lose.

    `signature` changes when the pictures that can be found do. `untried` rows are within corpus.limit.
    """

    def __init__(self, corpora: Sequence[CorpusShards], census_folder: Path, cache: Cache) -> None:
        stocks = [corpus.indexed() for corpus in corpora]
        self._census = census = load_row_masks(stocks, census_folder)
        self._shards = [(shard, stock) for stock in stocks for shard in stock.shards]
        self._stocks = dict(self._shards)
        self._row = lru_cache(maxsize=50_000)(self._read_row)
        masks = np.split(census.admitted, census.starts[1:])
        self.parts = [Part(shard, mask) for (shard, _), mask in zip(self._shards, masks, strict=False)]
        self.signature = census.signature, sorted(shard.name for shard in self._stocks if shard.is_merged)

        self.left_out = [line for stock in stocks for line in stock.left_out]
        self.left_out += cache.remember(
            _DISPUTES.key(census.name), _LINES, lambda: list(dict.fromkeys(map(self._name_dispute, census.disputed)))
        )
        dropped, indexed = sum((Counter(stock.dropped) for stock in stocks), census.masked), int(census.admitted.sum())
        self.untried = sum(stock.untried for stock in stocks)
        self.counts = CorpusCounts(
            rows=indexed + dropped.total(),
            indexed=indexed,
            dropped=dict(sorted(dropped.items())),
            retryable=sum(dropped[reason] for reason in PASSING_FAILURES),
            beyond_limit=sum(stock.beyond_limit for stock in stocks),
            merged=sum(int(part.admitted.sum()) for part in self.parts if part.shard.is_merged),
        )

    def listing(self, shard: Shard, row: int) -> Listing:
        """Of a row that is not masked."""
        return self._row(shard, row)[0]

    def every_listing(self) -> list[Listing]:
        """One for each picture that is not masked, with what all its rows say."""
        rows, by_id = [row for shard, stock in self._shards for row in stock.listings(shard)], defaultdict(list)
        for listing in filter(None, rows):
            by_id[listing.image_id].append(listing)
        found = filter(None, compress(rows, self._census.admitted))
        return [merge_listings([each, *by_id[each.image_id]]) if each.image_id else each for each in found]

    def corrected(self, picture: Picture, listed: Listing | None) -> Picture:
        """A retrieved picture's provenance, by all that the corpora say of it now. No shard need hold `listed`."""
        listings = list(dict.fromkeys(filter(None, [listed, *self._listings_of(picture.image_id)])))
        current = merge_listings(listings).picture(picture.image_id) if listings else picture
        keys = [int(picture.image_id[:16], 16), *(url_key(each.source_url) for each in listings if not each.path)]
        keys += [] if listings else [url_key(picture.source_url)]
        is_disputed = current.license != UNKNOWN and any(self._census.keys.disputes(k, current.license) for k in keys)
        return current.model_copy(update={"license": CONFLICT}) if is_disputed else current

    def starting_with(self, prefix: str) -> list[Listing]:
        """The rows whose image ids start with these hexadecimal digits."""
        return [listing for listing in self._listings_of(prefix) if (listing.image_id or "").startswith(prefix)]

    def vector(self, image_id: str) -> Vectors | None:
        """If a shard has its exact one."""
        places = (place for place in map(self._locate, self._positions(image_id)) if not place[0].is_merged)
        return next((np.array(shard.vectors()[row], np.float32) for shard, row in places), None)

    def _positions(self, image_id: str) -> list[int]:
        """By its first 16 digits, or as many as are given."""
        return self._census.keys.positions(*(int(image_id.ljust(16, filler)[:16], 16) for filler in "0f"))

    def _listings_of(self, image_id: str) -> list[Listing]:
        return [listing for position in self._positions(image_id) for listing in self._at(position)]

    def _name_dispute(self, position: int) -> str:
        [listing] = self._at(position)
        merged = merge_listings(self._listings_of(listing.image_id) if listing.image_id else [listing])
        note = merged.license_note or f"{listing.license} here, and another license in another row"
        return replace(listing, license_note=note).left_out(Reason.LICENSE_CONFLICT)

    def _at(self, position: int) -> list[Listing]:
        return self._row(*self._locate(position))

    def _locate(self, position: int) -> tuple[Shard, int]:
        number = int(np.searchsorted(self._census.starts, position, "right")) - 1
        return self._shards[number][0], int(position - self._census.starts[number])

    def _read_row(self, shard: Shard, row: int) -> list[Listing]:
        """Empty if its corpus no longer lists it."""
        return list(filter(None, [self._stocks[shard].listing(shard, row)]))
