"""Keeps each query's best matches, so that a later search reads only the shards that are new or have changed."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Computation
from visual_explica.core.files import digest, sha256
from visual_explica.pictures.records import Vectors
from visual_explica.search.nearest import Match, Part, search_parts

# Each round of picking asks a little deeper than the last, which should not start the search afresh.
_DEPTH_STEP = 32


@dataclass(frozen=True)
class _TopList:
    """`searched` is the key of the parts' marks. Each match is a mark, a row and a score."""

    depth: int
    searched: str
    matches: list[tuple[str, int, float]]


_TOP_LIST = TypeAdapter(_TopList)
_MARKS = TypeAdapter(set[str])
_TOP_LISTS = Computation("top list", version=1, settings=None)
_SEARCHED_PARTS = Computation("searched parts", version=1, settings=None)


class TopLists:
    """`name` tells these parts' lists from those of other parts that the same queries search."""

    def __init__(self, parts: Sequence[Part], name: object, cache: Cache, device: Callable[[], str]) -> None:
        self._parts = {digest(part.shard.stamp, sha256(part.admitted.tobytes()))[:16]: part for part in parts}
        self._marks = {part.shard: mark for mark, part in self._parts.items()}
        self._order = {part.shard: number for number, part in enumerate(parts)}
        self._searched = digest(list(self._parts))
        self._name = name
        self._cache = cache
        self._device = device

    def search(self, queries: Vectors, k: int) -> list[list[Match]]:
        """The same as `search_parts`."""
        keys = [_TOP_LISTS.key(self._name, sha256(query.tobytes())) for query in queries]
        fresh = _TopList(-(-k // _DEPTH_STEP) * _DEPTH_STEP, "", [])
        stored = [_TOP_LIST.validate_json(data) if (data := self._cache.get(key)) else fresh for key in keys]
        stored = [each if each.depth >= k else fresh for each in stored]
        found = self._brought_up_to_date(queries, stored)
        if doubtful := [at for at, each in enumerate(stored) if not _is_whole(found[at], each)]:
            again = self._brought_up_to_date(queries[doubtful], [_TopList(stored[at].depth, "", []) for at in doubtful])
            found |= zip(doubtful, (again[at] for at in range(len(doubtful))), strict=True)
        if outdated := [at for at, each in enumerate(stored) if each.searched != self._searched]:
            self._cache.put(_SEARCHED_PARTS.key(self._searched), _MARKS.dump_json(set(self._parts)))
            self._cache.put_many((keys[at], self._written(stored[at].depth, found[at])) for at in outdated)
        return [found[at][:k] for at in range(len(queries))]

    def _brought_up_to_date(self, queries: Vectors, stored: Sequence[_TopList]) -> dict[int, list[Match]]:
        groups, found = defaultdict(list), {}
        for at, each in enumerate(stored):
            groups[each.searched, each.depth].append(at)
        for (searched, depth), members in groups.items():
            done = _MARKS.validate_json(self._cache.get(_SEARCHED_PARTS.key(searched)) or b"[]").intersection(
                self._parts
            )
            new = [part for mark, part in self._parts.items() if mark not in done]
            for at, added in zip(members, search_parts(new, queries[members], depth, self._device), strict=True):
                kept = [Match(self._parts[m].shard, row, score) for m, row, score in stored[at].matches if m in done]
                found[at] = sorted([*kept, *added], key=lambda m: (-m.score, self._order[m.shard], m.row))[:depth]
        return found

    def _written(self, depth: int, matches: Sequence[Match]) -> bytes:
        marked = [(self._marks[each.shard], each.row, each.score) for each in matches]
        return _TOP_LIST.dump_json(_TopList(depth, self._searched, marked))


def _is_whole(matches: Sequence[Match], before: _TopList) -> bool:
    """A list that has lost matches may lack some that were under its old floor."""
    if len(before.matches) < before.depth:
        return True
    return len(matches) == before.depth and matches[-1].score >= before.matches[-1][2]
