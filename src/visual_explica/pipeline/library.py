"""Every picture that a build can reach, whether in the store or still in a corpus."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress

from visual_explica.core.cache import Cache
from visual_explica.core.decoder import UnusableImageError
from visual_explica.core.files import digest, sha256
from visual_explica.core.pictures import Listing, Picture
from visual_explica.core.progress import bar
from visual_explica.core.reasons import Reason
from visual_explica.core.store import ImageStore
from visual_explica.corpus.catalog import Catalog
from visual_explica.corpus.fetcher import Fetcher, with_credits

# Too few to need a progress bar.
_FEW = 20


class Library:
    def __init__(self, store: ImageStore, catalog: Callable[[], Catalog], fetcher: Fetcher, cache: Cache) -> None:
        self._store = store
        self._catalog = catalog
        self._fetcher = fetcher
        self._cache = cache
        self._lost: dict[str, Reason] = {}

    def admit(self, listings: Sequence[Listing]) -> list[str]:
        """Fetches the pictures that are not at hand, and returns every listing's image id.

        One that has gone or changed stays lost, so that offers hold still. Reading it raises the reason.
        """
        known = [self._recall(listing) for listing in listings]
        missing = {listing: at for at, listing in enumerate(listings) if known[at] is None}
        failures = {}
        with (
            bar("Fetching candidates", len(missing)) if len(missing) > _FEW else nullcontext(lambda _: None) as advance
        ):
            for at, data in self._fetcher.fetch({at: listing for listing, at in missing.items()}):
                if reason := data if isinstance(data, Reason) else self._take(listings[at], data):
                    failures[listings[at]] = reason
                advance(1)
        for listing, reason in failures.items():
            self._cache.put(("lost", listing.location, listing.image_id), reason.encode())
        return [image_id or self._recall(listing) or "" for listing, image_id in zip(listings, known, strict=True)]

    def _recall(self, listing: Listing) -> str | None:
        image_id = listing.image_id or (self._cache.get(("id", listing.location)) or b"").decode()
        if image_id and (image_id in self._catalog().usable or image_id in self._store):
            return image_id
        if reason := self._cache.get(("lost", listing.location, listing.image_id)):
            image_id = image_id or digest(listing.location)
            self._lost[image_id] = Reason(reason.decode())
            return image_id
        return None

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
