"""Every picture that a build can reach, whether in the store or still in a corpus."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass

from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.files import digest, sha256
from visual_explica.core.progress import bar
from visual_explica.core.reasons import PASSING_FAILURES, Reason
from visual_explica.corpus.catalog import Catalog
from visual_explica.corpus.fetcher import Fetcher, with_credits
from visual_explica.pictures.decoder import UnusableImageError
from visual_explica.pictures.records import Listing, Picture
from visual_explica.pictures.store import ImageStore

# Too few to need a progress bar.
_FEW = 20
_DAY = 86_400


@dataclass(frozen=True)
class _Failure:
    reason: Reason
    retry_after: float


_FAILURE = TypeAdapter(_Failure)


class Library:
    def __init__(self, store: ImageStore, catalog: Callable[[], Catalog], fetcher: Fetcher, cache: Cache) -> None:
        self._store = store
        self._catalog = catalog
        self._fetcher = fetcher
        self._cache = cache
        self._failures: dict[Listing, _Failure] = {}
        self._lost: dict[str, Reason] = {}
        self.newly_unreachable: set[str] = set()

    def admit(self, listings: Sequence[Listing]) -> list[str]:
        """Fetches the pictures that are not at hand, and returns every listing's image id.

        Reading one that could not be had raises the reason.
        """
        missing = [listing for listing in dict.fromkeys(listings) if self._recall(listing) is None]
        failed_before = all(self._stored_failure(listing) for listing in missing)
        failures = {}
        progress = bar("Fetching candidates", len(missing)) if len(missing) > _FEW else nullcontext(lambda _: None)
        with (
            progress as advance,
            closing(self._fetcher.fetch(dict(enumerate(missing)), expect_dead=failed_before)) as fetched,
        ):
            for at, data in fetched:
                if reason := data if isinstance(data, Reason) else self._take(missing[at], data):
                    failures[missing[at]] = reason
                advance(1)
        for listing, reason in failures.items():
            self._note_failure(listing, reason)
        return [self._recall(listing) or "" for listing in listings]

    def _recall(self, listing: Listing) -> str | None:
        """Its image id, unless it has yet to be fetched."""
        image_id = listing.image_id or (self._cache.get(("id", listing.location)) or b"").decode()
        if image_id and (image_id in self._catalog().usable or image_id in self._store):
            return image_id
        failure = self._failures.get(listing) or self._stored_failure(listing)
        if failure is None or (listing not in self._failures and failure.retry_after < time.time()):
            return None
        image_id = image_id or digest(listing.location)
        self._lost[image_id] = failure.reason
        return image_id

    def _stored_failure(self, listing: Listing) -> _Failure | None:
        stored = self._cache.get(("failure", listing.location, listing.image_id))
        return _FAILURE.validate_json(stored) if stored else None

    def _note_failure(self, listing: Listing, reason: Reason) -> None:
        """The next run tries again. After that it is once a day, so that dead links do not slow every build."""
        is_repeat = self._stored_failure(listing) is not None
        rests = reason in (Reason.NOT_FOUND, Reason.CHANGED) or (is_repeat and reason in PASSING_FAILURES)
        self._failures[listing] = _Failure(reason, time.time() + _DAY if rests else 0)
        self._cache.put(("failure", listing.location, listing.image_id), _FAILURE.dump_json(self._failures[listing]))
        if reason in PASSING_FAILURES and not is_repeat:
            self.newly_unreachable.add(self._recall(listing) or "")

    def _take(self, listing: Listing, data: bytes) -> Reason | None:
        image_id = sha256(data)
        if listing.image_id not in (None, image_id):
            return Reason.CHANGED
        if image_id not in self._store:
            self._store.add(
                self._catalog().pictures.get(image_id) or with_credits(listing, data).picture(image_id), data
            )
        self._cache.put(("id", listing.location), image_id.encode())
        return None

    def read(self, image_id: str) -> bytes:
        self.keep(image_id)
        return self._store.read(image_id)

    def keep(self, image_id: str) -> None:
        """Copies the picture into the store, unless it is there."""
        if image_id in self._store:
            return
        catalog = self._catalog()
        if image_id not in catalog.usable:
            raise UnusableImageError(self._lost.get(image_id, Reason.MISSING_FILE))
        self._store.add(catalog.pictures[image_id], catalog.read(image_id))

    def picture(self, image_id: str) -> Picture:
        """Its provenance, with any corrections that its corpus has had since."""
        with suppress(UnusableImageError):  # The store's own error says what to do.
            self.keep(image_id)
        stored = self._store.picture(image_id)
        if stored.origin == "retrieved" and (current := self._catalog().pictures.get(image_id)):
            self._store.describe(current)
            return current
        return stored
