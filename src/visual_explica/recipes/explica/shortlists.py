"""Remembers what searching and screening gave each sentence, so that a build repeats neither while it waits."""

from collections.abc import Mapping

from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.files import digest
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.pairs import Query
from visual_explica.recipes.explica.picking.plan import Find
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.text.queries import search_text
from visual_explica.screening.screener import Shortlist

# Raise it when a screening rule, a measurement or the ranking changes.
_VERSION = 1
_SHORTLIST = TypeAdapter(Shortlist)


class Shortlists:
    """Only lists whose pictures are all in the store. `searched` tells the index and the models from any others.

    It is None where results may differ for no reason that can be seen, and nothing is remembered then.
    """

    def __init__(
        self, cache: Cache, store: ImageStore, queries: Mapping[str, Query], searched: object, config: ExplicaConfig
    ) -> None:
        self._cache = cache
        self._store = store
        self._queries = queries
        self._text = config.text
        settings = config.model_dump(mode="json", include={"search", "screening", "review", "encoder"})
        self._setting = searched and digest(_VERSION, searched, settings)

    def searches(self, find: Find) -> tuple[str, ...]:
        return find.offer.searches or (search_text(self._queries[find.offer.sentence], self._text),)

    def recall(self, find: Find) -> Shortlist | None:
        stored = self._cache.get(self._key(find)) if self._setting else None
        return found if stored and self._is_stored(found := _SHORTLIST.validate_json(stored)) else None

    def remember(self, find: Find, shortlist: Shortlist) -> None:
        if self._setting and self._is_stored(shortlist):
            self._cache.put(self._key(find), _SHORTLIST.dump_json(shortlist))

    def _key(self, find: Find) -> object:
        return "shortlist", self._setting, find.offer.model_dump(mode="json"), sorted(find.avoid), self.searches(find)

    def _is_stored(self, shortlist: Shortlist) -> bool:
        return all(each.image_id in self._store for each in (*shortlist.kept, *shortlist.rejected))
