"""Which rows of which shards a search may find, the counts of those that it may not, and what they say of a picture."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter

import numpy as np

from visual_explica.core.files import sha256
from visual_explica.core.reasons import PASSING_FAILURES, Reason
from visual_explica.core.status import CorpusCounts
from visual_explica.corpus.claims import Claims, url_key
from visual_explica.corpus.licenses import CONFLICT, UNKNOWN, merge_listings
from visual_explica.index.corpus_shards import CorpusShards
from visual_explica.pictures.records import Listing, Picture, Vectors
from visual_explica.search.known_vectors import id_prefixes
from visual_explica.search.nearest import Part
from visual_explica.search.shards import Shard


class SearchableRows:
    """The index as it is, finished or not. `left_out` has a line for each row that the user may not expect to lose.

    `signature` changes when the pictures that can be found do.
    """

    def __init__(self, corpora: Sequence[CorpusShards]) -> None:
        stocks = [corpus.stock() for corpus in corpora]
        self._shards = [each for stock in stocks for each in stock.shards]
        self._by_shard = {each.shard: each for each in self._shards}
        self._metadata = lru_cache(maxsize=512)(Shard.metadata)
        self._row = lru_cache(maxsize=50_000)(self._read_row)
        self._claims = Claims.joined(claims for stock in stocks for claims in stock.claims)
        self._starts = np.cumsum([0, *(len(each.ids) for each in self._shards)])
        ids, urls = (
            np.concatenate([np.empty(0, np.uint64), *map(attrgetter(name), self._shards)]) for name in ("ids", "urls")
        )
        self._by_id = np.argsort(ids, kind="stable")
        self._sorted_ids = ids[self._by_id]

        admitted = np.concatenate([np.empty(0, bool), *(each.admitted for each in self._shards)])
        disputed = np.isin(ids, keys := self._claims.disputed()) | np.isin(urls, keys)
        disputed = admitted & (disputed | np.isin(ids, ids[disputed & (ids != 0)]))
        copies = admitted & ~disputed & (ids != 0)
        copies[np.flatnonzero(copies)[np.unique(ids[copies], return_index=True)[1]]] = False  # The first stays.
        admitted &= ~disputed & ~copies
        masks = np.split(admitted, self._starts[1:])
        self.parts = [Part(each.shard, mask) for each, mask in zip(self._shards, masks, strict=False)]

        self.signature = sha256(ids[admitted].tobytes() + urls[admitted].tobytes())

        self.left_out = [line for stock in stocks for line in stock.left_out]
        self.left_out += dict.fromkeys(map(self._name_dispute, np.flatnonzero(disputed).tolist()))
        masked = Counter({Reason.DUPLICATE: int(copies.sum()), Reason.LICENSE_CONFLICT: int(disputed.sum())})
        dropped, indexed = sum((stock.dropped for stock in stocks), +masked), int(admitted.sum())
        self.counts = CorpusCounts(
            rows=indexed + dropped.total(),
            indexed=indexed,
            dropped=dict(sorted(dropped.items())),
            retryable=sum(dropped[reason] for reason in PASSING_FAILURES),
            beyond_limit=sum(stock.beyond_limit for stock in stocks),
        )

    def listing(self, shard: Shard, row: int) -> Listing:
        """Of a row that is not masked."""
        return self._row(shard, row)[0]

    def every_listing(self) -> list[Listing]:
        """One for each picture that is not masked, with what all its rows say."""
        found = (self.listing(part.shard, row) for part in self.parts for row in np.flatnonzero(part.admitted).tolist())
        return [merge_listings([each, *self._listings_of(each.image_id)]) if each.image_id else each for each in found]

    def corrected(self, picture: Picture, listed: Listing | None) -> Picture:
        """A retrieved picture's provenance, by all that the corpora say of it now. No shard need hold `listed`."""
        listings = list(dict.fromkeys(filter(None, [listed, *self._listings_of(picture.image_id)])))
        current = merge_listings(listings).picture(picture.image_id) if listings else picture
        keys = [int(picture.image_id[:16], 16), *(url_key(each.source_url) for each in listings if not each.path)]
        keys += [] if listings else [url_key(picture.source_url)]
        is_disputed = any(self._claims.dispute(key, current.license) for key in keys) and current.license != UNKNOWN
        return current.model_copy(update={"license": CONFLICT}) if is_disputed else current

    def starting_with(self, prefix: str) -> list[Listing]:
        """The rows whose image ids start with these hexadecimal digits."""
        return [listing for listing in self._listings_of(prefix) if (listing.image_id or "").startswith(prefix)]

    def vector(self, image_id: str) -> Vectors | None:
        [prefix] = id_prefixes([image_id])
        if (at := int(np.searchsorted(self._sorted_ids, prefix))) == len(self._sorted_ids) or self._sorted_ids[
            at
        ] != prefix:
            return None
        shard, row = self._locate(self._by_id[at])
        return np.array(shard.vectors()[row], np.float32)

    def _listings_of(self, image_id: str) -> list[Listing]:
        """By its first 16 digits, or as many as are given."""
        low, high = id_prefixes([image_id.ljust(16, filler) for filler in "0f"])
        start, end = np.searchsorted(self._sorted_ids, low, "left"), np.searchsorted(self._sorted_ids, high, "right")
        return [listing for position in self._by_id[start:end] for listing in self._at(position)]

    def _name_dispute(self, position: int) -> str:
        [listing] = self._at(position)
        merged = merge_listings(self._listings_of(listing.image_id) if listing.image_id else [listing])
        note = merged.license_note or f"{listing.license} here, and another license in another row"
        return replace(listing, license_note=note).left_out(Reason.LICENSE_CONFLICT)

    def _at(self, position: int) -> list[Listing]:
        return self._row(*self._locate(position))

    def _locate(self, position: int) -> tuple[Shard, int]:
        number = int(np.searchsorted(self._starts, position, "right")) - 1
        return self._shards[number].shard, int(position - self._starts[number])

    def _read_row(self, shard: Shard, row: int) -> list[Listing]:
        """Empty if its corpus no longer lists it."""
        return list(filter(None, map(self._by_shard[shard].listing, self._metadata(shard).slice(row, 1).to_pylist())))
