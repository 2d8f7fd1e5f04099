"""Remembers what searching and screening gave each sentence, so that a build repeats neither while it waits."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple

from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Computation, Key
from visual_explica.pictures.records import SearchText
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.pairs import Query
from visual_explica.recipes.explica.picking.plan import Find
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.text.queries import own_search
from visual_explica.screening.screener import Shortlist

# Raise it when a screening rule, a measurement or the ranking changes.
_VERSION = 1
# The search's signature stands in for the corpora's paths, and each key holds the text that was searched for.
_NO_EFFECT = ("pairs", "corpus.paths", "download", "compute", "text", "scenes", "generation", "release", "study")
_SHORTLIST = TypeAdapter(Shortlist)


class Shortlists:
    """The screened candidates of earlier builds. Only lists whose pictures are all in the store are kept.

    `search_signature` changes whenever the search could give other results. If it is None, that cannot be known, and
    nothing is remembered.
    """

    def __init__(
        self,
        cache: Cache,
        store: ImageStore,
        queries: Mapping[str, Query],
        config: ExplicaConfig,
        *,
        search_signature: str | None,
        ocr_version: str,
    ) -> None:
        self._cache = cache
        self._store = store
        self._queries = queries
        self._text = config.text
        self._is_on = search_signature is not None
        self._shortlisting = Computation(
            "shortlist", version=_VERSION, settings=config, ignoring=_NO_EFFECT, model=[search_signature, ocr_version]
        )

    def searches(self, find: Find) -> list[SearchText]:
        """Returns the texts to search for: those that annotators typed, or else the sentence's own query."""
        typed = [SearchText(text) for text in find.offer.searches]
        return typed or [own_search(self._queries[find.offer.sentence], self._text)]

    def recall(self, find: Find) -> Shortlist | None:
        """Returns the list that an earlier build made for this round, if it still holds."""
        stored = self._cache.get(self._key(find)) if self._is_on else None
        if not stored:
            return None
        shortlist = _SHORTLIST.validate_json(stored)
        return shortlist if self._has_all_pictures(shortlist) else None

    def remember(self, lists: Iterable[tuple[Find, Shortlist]]) -> None:
        """Stores the lists for later builds."""
        whole = [(find, shortlist) for find, shortlist in lists if self._is_on and self._has_all_pictures(shortlist)]
        if whole:
            self._cache.put_many((self._key(find), _SHORTLIST.dump_json(shortlist)) for find, shortlist in whole)

    def _key(self, find: Find) -> Key:
        searches = [astuple(search) for search in self.searches(find)]
        return self._shortlisting.key(find.offer.model_dump(mode="json"), sorted(find.avoid), searches)

    def _has_all_pictures(self, shortlist: Shortlist) -> bool:
        return all(candidate.image_id in self._store for candidate in (*shortlist.kept, *shortlist.rejected))
