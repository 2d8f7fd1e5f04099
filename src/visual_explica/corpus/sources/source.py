"""What a source offers that is never indexed whole: for a query, its most promising rows."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from visual_explica.core.cache import Cache
from visual_explica.core.files import digest
from visual_explica.core.settings import IndexConfig
from visual_explica.corpus.licenses import license_objection
from visual_explica.pictures.records import Listing, SearchText

# Some spreadsheets write 1200 as "1.200".
_THOUSANDS_POINT = re.compile(r"(?<=^\d)\.(?=\d{3}$)")


class PostponedError(Exception):
    """A source cannot answer for now. The message says why, and when to go on."""


@dataclass(frozen=True)
class Proposal:
    """A row that a source finds. `shorter_side` is in pixels, where the source states it."""

    listing: Listing
    shorter_side: int | None = None


class Source(ABC):
    """`location` is what follows the source's prefix, and may be empty."""

    def __init__(self, location: str, config: IndexConfig, root: Path, cache: Cache) -> None:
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
        """Says how many requests these queries would make of a service with a quota. None means that there is none."""
        return None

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


def shorter_side(width: object, height: object) -> int | None:
    """Returns the shorter of two stated sides, or None if either is no number."""
    try:
        return int(min(float(_THOUSANDS_POINT.sub("", str(side))) for side in (width, height)))
    except (ValueError, OverflowError):
        return None
