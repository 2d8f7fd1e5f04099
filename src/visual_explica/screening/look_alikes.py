"""Which pictures have like hashes. Each picture is compared with the others once, so asking again is quick."""

from collections.abc import Callable, Iterable, Mapping

from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Key
from visual_explica.screening.duplicates import Fingerprint, Fingerprints

_Graph = dict[str, dict[str, bool]]
_GRAPH = TypeAdapter(_Graph)
# With more new pictures than this, looking up all hashes afresh is quicker than comparing each new one with all.
_MOST_COMPARED_SINGLY = 1000


class LookAlikes:
    """Keeps what it has compared in the `cache`, under `key`. `fingerprints` leaves out the pictures that are gone."""

    def __init__(self, fingerprints: Callable[[Iterable[str]], dict[str, Fingerprint]], cache: Cache, key: Key) -> None:
        self._fingerprints = fingerprints
        self._cache = cache
        self._key = key
        self._graph: _Graph = {}
        self._saved = b""

    def of(self, image_id: str) -> Mapping[str, bool]:
        """Returns the compared pictures that look like this one, each with whether its color is the same too."""
        return self._graph.get(image_id, {})

    def copies_of(self, image_id: str) -> list[str]:
        """Returns the compared pictures that are resized, recompressed or slightly cropped copies of this one."""
        return [other for other, has_its_color in self.of(image_id).items() if has_its_color]

    def compare(self, image_ids: Iterable[str]) -> None:
        """Compares those of the pictures that are new with each other, and with all that have been compared."""
        unknown = {image_id for image_id in image_ids if image_id not in self._graph}
        if not unknown:
            return
        self._take_in_saved()
        new = self._fingerprints(sorted(unknown - self._graph.keys()))
        if not new:
            return

        everything = self._fingerprints(self._graph) | new
        ids = list(everything)
        index = Fingerprints(list(everything.values()))
        if len(new) > _MOST_COMPARED_SINGLY:
            ones, others = index.alike_in_shape()
            found = zip(ones.tolist(), others.tolist(), index.alike_in_color(ones, others).tolist(), strict=True)
            edges = [(ids[one], ids[other], same_color) for one, other, same_color in found]
        else:
            edges = [
                (image_id, ids[position], same_color)
                for image_id, fingerprint in new.items()
                for position, same_color in index.alike_to(fingerprint).items()
            ]

        self._graph |= {image_id: {} for image_id in new}
        for one, other, same_color in edges:
            if one != other:
                self._graph[one][other] = same_color
                self._graph[other][one] = same_color
        self._saved = _GRAPH.dump_json(self._graph)
        self._cache.put(self._key, self._saved)

    def _take_in_saved(self) -> None:
        """Takes over the saved comparisons, which another process may have added to, if they include our own."""
        data = self._cache.get(self._key)
        if data and data != self._saved:
            self._saved = data
            saved = _GRAPH.validate_json(data)
            if saved.keys() >= self._graph.keys():
                self._graph = saved
