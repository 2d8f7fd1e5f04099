"""What builds have found of the collection, as the store keeps it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pydantic import TypeAdapter

from visual_explica.index.picture_ids import ReleasedPictures
from visual_explica.recipes.chronology.collection import CollectionPicture
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.recipes.chronology.steps.inputs import Inputs, Released, read_released
from visual_explica.release.listing import list_releases
from visual_explica.workspace.store import Store


@dataclass(frozen=True)
class CollectionFacts:
    """What the last build has found besides the pictures.

    `copies` is as `find_copies` gives it. The `awaited` pictures are out of reach for now.
    """

    inputs: Inputs
    copies: Mapping[str, str]
    first_released: Mapping[str, int]
    awaited: Sequence[str]


@dataclass(frozen=True)
class Findings:
    """All that the plan depends on, besides the log and the settings."""

    pictures: Sequence[CollectionPicture]
    facts: CollectionFacts
    released: Released


_PICTURE = TypeAdapter(CollectionPicture)
_FACTS = TypeAdapter(CollectionFacts)


class ChronologyStore:
    """This recipe's tables in the workspace's store. `releases` is the folder of its releases."""

    def __init__(self, store: Store, releases: Path, config: ChronologyConfig) -> None:
        self._store = store
        self._pictures = store.table("collection", _PICTURE)
        self._facts = store.table("collection_facts", _FACTS)
        self._releases = releases
        self._read_released = lru_cache(maxsize=1)(lambda _latest: read_released(releases, config))

    def write(
        self, pictures: Sequence[CollectionPicture], inputs: Inputs, copies: Mapping[str, str], awaited: Iterable[str]
    ) -> Findings:
        """Stores what a build has found, and returns it as a plan reads it."""
        in_groups = {*copies, *copies.values()}
        first = ReleasedPictures(self._releases).first_released() if copies else {}
        facts = CollectionFacts(inputs, copies, {one: first[one] for one in first if one in in_groups}, sorted(awaited))
        with self._store.all_at_once():
            self._pictures.replace_all({picture.image_id: picture for picture in pictures})
            self._facts.put("facts", facts)
        return Findings(pictures, facts, self._released())

    def read(self) -> Findings | None:
        """Returns the findings, or None if no build has stored any."""
        with self._store.at_one_moment():
            pictures = list(self._pictures.all().values())
            facts = self._facts.all().get("facts")
        return Findings(pictures, facts, self._released()) if facts else None

    def _released(self) -> Released:
        return self._read_released(tuple(list_releases(self._releases)[-1:]))
