"""What a source offers that is never indexed whole: for a query, its most promising rows."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.files import digest
from visual_explica.core.settings import IndexConfig
from visual_explica.corpus.licenses import license_objection, merge_listings
from visual_explica.pictures.records import Listing, Picture, SearchText
from visual_explica.workspace.store import Store

# Some spreadsheets write 1200 as "1.200".
_THOUSANDS_POINT = re.compile(r"(?<=^\d)\.(?=\d{3}$)")


@dataclass(frozen=True)
class Proposal:
    """A row that a source finds. `shorter_side` is in pixels, where the source states it."""

    listing: Listing
    shorter_side: int | None = None


class Source(ABC):
    """`location` is what follows the source's prefix, and may be empty."""

    def __init__(self, location: str, config: IndexConfig, root: Path, store: Store, cache: Cache) -> None:
        self.store = store
        self._location = location
        self._config = config
        self._root = root
        self._cache = cache

    @property
    @abstractmethod
    def name(self) -> str:
        """Names it in the status and on a card, so it holds no folder or host of the user's."""

    @property
    def content(self) -> object:
        """Identifies the rows that it has."""
        return self._location

    @cached_property
    def folder(self) -> Path:
        """The folder for what it keeps, which is another one when its content changes."""
        return self._root / f"{type(self).__name__.lower()}-{digest(self.content)[:12]}"

    def check(self) -> None:
        """Refuses what is plainly wrong with it, quickly and without the network."""
        return

    def prepare(self) -> None:
        """Does the work that is needed once, before the first query."""
        return

    def estimate(self, queries: Sequence[SearchText]) -> str | None:
        """Says what these queries would take in requests, time or downloads. None means that they take none.

        It comes after `prepare`.
        """
        return None

    def rows_at(self, url: str) -> list[Listing]:
        """Returns the rows that it now has for a picture's address, if it can tell without a request."""
        return []

    @abstractmethod
    def find(self, query: SearchText) -> Iterator[Proposal]:
        """Yields rows from the most promising on, and does no more work than the caller asks for.

        It may raise `PostponedError`.
        """

    def propose(self, query: SearchText) -> Iterator[Listing]:
        """Yields the distinct rows that neither their license nor their stated size rules out."""
        seen = set()
        for proposal in self.find(query):
            listing = proposal.listing
            is_too_small = proposal.shorter_side and proposal.shorter_side < self._config.min_side
            is_ruled_out = listing.fault or is_too_small or license_objection(listing.license, self._config.corpus)
            if listing.location not in seen and not is_ruled_out:
                yield listing
            seen.add(listing.location)


def current_listing(picture: Picture, sources: Sequence[Source]) -> Listing | None:
    """Returns a stored picture's listing as the sources now give it, or None if none of them can tell.

    Among several sources, another may have stated the stored license. So a different one is then a conflict.
    """
    rows = []
    for source in sources:
        with suppress(InputError):  # A table that is away corrects nothing, and a build says that it is missing.
            rows += source.rows_at(picture.source_url or "")
    if not rows:
        return None
    if len(sources) > 1:
        credits = picture.model_dump(include={field.name for field in fields(Listing)})
        rows.insert(0, Listing(**credits))
    return merge_listings(rows)


def shorter_side(width: object, height: object) -> int | None:
    """Returns the shorter of two stated sides, or None if either is no number."""
    try:
        return int(min(float(_THOUSANDS_POINT.sub("", str(side))) for side in (width, height)))
    except (ValueError, OverflowError):
        return None
