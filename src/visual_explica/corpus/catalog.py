"""All listed corpora as one collection of pictures, known by content."""

from collections import Counter
from collections.abc import Iterable

from visual_explica.core.reasons import Reason
from visual_explica.core.settings import CorpusConfig
from visual_explica.corpus.corpus import Corpus, ListedCorpus
from visual_explica.corpus.licenses import license_objection
from visual_explica.pictures.records import Listing


class Catalog:
    """Every row ends up either in `usable` or in `dropped`."""

    def __init__(self, corpora: Iterable[Corpus], config: CorpusConfig) -> None:
        self.usable: dict[str, Listing] = {}
        self.dropped: Counter[Reason] = Counter()
        # Includes pictures dropped for their license, so that a corrected license reaches a picture already picked.
        self.listings: dict[str, Listing] = {}
        for _, row in (each for corpus in corpora if isinstance(corpus, ListedCorpus) for each in corpus.rows()):
            if reason := row if isinstance(row, Reason) else self._add(row, config):
                self.dropped[reason] += 1

    def _add(self, listing: Listing, config: CorpusConfig) -> Reason | None:
        image_id, objection = listing.image_id or "", license_objection(listing.license, config)
        if image_id in self.usable:
            return objection or Reason.DUPLICATE
        self.listings[image_id] = listing
        if not objection:
            self.usable[image_id] = listing
        return objection
