"""Which rows of which shards a search may find, the counts of those that it may not, and what they say of a picture."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Computation
from visual_explica.core.reasons import PASSING_FAILURES, Reason
from visual_explica.corpus.claims import url_key
from visual_explica.corpus.licenses import CONFLICT, UNKNOWN, merge_listings
from visual_explica.index.corpus_shards import CorpusShards
from visual_explica.index.indexed_corpus import IndexedCorpus
from visual_explica.index.row_masks import load_row_masks
from visual_explica.pictures.records import Listing, Picture, Vectors
from visual_explica.search.nearest import Part
from visual_explica.search.shards import Pass, Shard
from visual_explica.workspace.status import CorpusCounts

# An image id's key is its first 64 bits, which are this many hexadecimal digits.
_KEY_DIGITS = 16

_LINES = TypeAdapter(list[str])
_DISPUTES = Computation("license disputes", version=1, settings=None)


class SearchableRows:
    """The rows of the index as it is now, whether or not it is finished.

    Attributes:
        parts: Each shard, with the mask of the rows that a search may find.
        signature: Changes when the pictures that can be found do.
        left_out: A line for each row that the user may not expect to lose.
        untried: The number of rows within corpus.limit that have yet to be fetched.
        counts: How many rows are indexed, and why the others are not.
    """

    def __init__(self, corpora: Sequence[CorpusShards], masks_folder: Path, cache: Cache) -> None:
        indexed = [corpus.indexed() for corpus in corpora]
        self._masks = load_row_masks(indexed, masks_folder)
        self._shards: list[tuple[Shard, IndexedCorpus]] = []
        for corpus in indexed:
            self._shards.extend((shard, corpus) for shard in corpus.shards)
        self._corpus_of = dict(self._shards)
        self._cached_row = lru_cache(maxsize=50_000)(self._read_row)

        self.parts = self._masked_shards()
        rough_shards = sorted(shard.name for shard in self._corpus_of if shard.first_pass is not Pass.EXACT)
        self.signature = (self._masks.signature, rough_shards)
        self.left_out = [line for corpus in indexed for line in corpus.left_out]
        self.left_out += cache.remember(_DISPUTES.key(self._masks.name), _LINES, self._describe_disputes)
        self.untried = sum(corpus.untried for corpus in indexed)
        self.counts = self._count(indexed)
        self._indexed = indexed

    def name_dropped(self) -> list[str]:
        """Returns the lines of `left_out`, and then those for the rows whose license is not allowed."""
        return [*self.left_out, *(line for corpus in self._indexed for line in corpus.unlicensed())]

    def _masked_shards(self) -> list[Part]:
        starts = self._masks.starts
        parts = []
        for number, (shard, _) in enumerate(self._shards):
            admitted = self._masks.admitted[starts[number] : starts[number + 1]]
            parts.append(Part(shard, admitted))
        return parts

    def _count(self, corpora: Sequence[IndexedCorpus]) -> CorpusCounts:
        dropped = self._masks.masked.copy()
        for corpus in corpora:
            dropped += Counter(corpus.dropped)
        indexed = int(self._masks.admitted.sum())
        return CorpusCounts(
            rows=indexed + dropped.total(),
            indexed=indexed,
            dropped=dict(sorted(dropped.items())),
            retryable=sum(dropped[reason] for reason in PASSING_FAILURES),
            beyond_limit=sum(corpus.beyond_limit for corpus in corpora),
            clip=self.count_of(Pass.CLIP),
            merged=self.count_of(Pass.MERGED),
        )

    def count_of(self, first_pass: Pass) -> int:
        """Returns how many of the searchable pictures that pass has embedded."""
        return sum(int(part.admitted.sum()) for part in self.parts if part.shard.first_pass is first_pass)

    def listing(self, shard: Shard, row: int) -> Listing:
        """Returns a row's listing. Every row that is not masked has one."""
        listing = self._cached_row(shard, row)
        if listing is None:
            raise IndexError(f"Row {row} of the shard {shard.name} is no longer listed.")
        return listing

    def every_listing(self) -> list[Listing]:
        """Returns a listing for each picture that is not masked, merged from all the rows that have the picture."""
        rows: list[Listing | None] = []
        for shard, corpus in self._shards:
            rows.extend(corpus.listings(shard))
        rows_by_id = defaultdict(list)
        for listing in rows:
            if listing is not None:
                rows_by_id[listing.image_id].append(listing)

        found = []
        for listing, is_admitted in zip(rows, self._masks.admitted, strict=False):
            if listing is None or not is_admitted:
                continue
            if listing.image_id:
                found.append(merge_listings([listing, *rows_by_id[listing.image_id]]))
            else:
                found.append(listing)
        return found

    def corrected(self, picture: Picture, listed: Listing | None) -> Picture:
        """Returns a retrieved picture's provenance, updated with all that the corpora say of it now.

        `listed` is the catalog's listing of it, if any. It counts even if no shard holds it.
        """
        listings = self._listings_of(picture.image_id)
        if listed is not None:
            listings.insert(0, listed)
        listings = list(dict.fromkeys(listings))

        if listings:
            current = merge_listings(listings).picture(picture.image_id)
            urls = [listing.source_url for listing in listings if not listing.path]
        else:
            current = picture
            urls = [picture.source_url]

        keys = [int(picture.image_id[:_KEY_DIGITS], 16), *map(url_key, urls)]
        if current.license != UNKNOWN and any(self._masks.keys.disputes(key, current.license) for key in keys):
            return current.model_copy(update={"license": CONFLICT})
        return current

    def starting_with(self, prefix: str) -> list[Listing]:
        """Returns the rows whose image ids start with these hexadecimal digits."""
        return [listing for listing in self._listings_of(prefix) if (listing.image_id or "").startswith(prefix)]

    def vector(self, image_id: str) -> Vectors | None:
        """Returns the picture's exact vector, or None if no exact shard has it."""
        for position in self._positions(image_id):
            shard, row = self._locate(position)
            if shard.first_pass is Pass.EXACT:
                return np.array(shard.vectors()[row], np.float32)
        return None

    def _positions(self, prefix: str) -> list[int]:
        """Returns the positions of the rows whose image ids start with `prefix`, as far as their keys can tell."""
        digits = prefix[:_KEY_DIGITS]
        lowest_key = int(digits.ljust(_KEY_DIGITS, "0"), 16)
        highest_key = int(digits.ljust(_KEY_DIGITS, "f"), 16)
        return self._masks.keys.positions(lowest_key, highest_key)

    def _listings_of(self, prefix: str) -> list[Listing]:
        """Returns the rows at `_positions(prefix)` that their corpora still list."""
        listings = []
        for position in self._positions(prefix):
            listing = self._cached_row(*self._locate(position))
            if listing is not None:
                listings.append(listing)
        return listings

    def _describe_disputes(self) -> list[str]:
        """Returns a line for each row that is masked for a license conflict, without repeats."""
        lines = (self._describe_dispute(position) for position in self._masks.disputed)
        return list(dict.fromkeys(lines))

    def _describe_dispute(self, position: int) -> str:
        listing = self.listing(*self._locate(position))
        same_picture = self._listings_of(listing.image_id) if listing.image_id else [listing]
        merged = merge_listings(same_picture)
        note = merged.license_note or f"{listing.license} here, and another license in another row"
        return replace(listing, license_note=note).left_out(Reason.LICENSE_CONFLICT)

    def _locate(self, position: int) -> tuple[Shard, int]:
        """Returns the shard that has this position, and the row's number within it."""
        starts = self._masks.starts
        number = int(np.searchsorted(starts, position, "right")) - 1
        shard, _ = self._shards[number]
        return shard, int(position - starts[number])

    def _read_row(self, shard: Shard, row: int) -> Listing | None:
        """Returns a row's listing, or None if its corpus no longer lists it."""
        return self._corpus_of[shard].listing(shard, row)
