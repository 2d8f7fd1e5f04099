"""Every picture that a build can reach, whether in the store or still in a corpus."""

from collections.abc import Callable
from contextlib import suppress

from visual_explica.core.decoder import UnusableImageError
from visual_explica.core.pictures import Picture
from visual_explica.core.reasons import Reason
from visual_explica.core.store import ImageStore
from visual_explica.corpus.catalog import Catalog


class Library:
    def __init__(self, store: ImageStore, catalog: Callable[[], Catalog]) -> None:
        self._store = store
        self._catalog = catalog

    def read(self, image_id: str) -> bytes:
        self.keep(image_id)
        return self._store.read(image_id)

    def keep(self, image_id: str) -> None:
        """Copies the picture into the store, unless it is there."""
        if image_id in self._store:
            return
        catalog = self._catalog()
        if image_id not in catalog.usable:
            raise UnusableImageError(Reason.MISSING_FILE)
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
