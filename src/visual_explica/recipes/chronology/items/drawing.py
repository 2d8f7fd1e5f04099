"""Draws sets of pictures whose dates lie apart, for one task. It works on masks, and never lists pairs."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import product
from random import Random

import numpy as np
import numpy.typing as npt

from visual_explica.recipes.chronology.items.records import SIZES, Dated, Event, Item, Kind
from visual_explica.recipes.chronology.settings import ItemsConfig

_Mask = npt.NDArray[np.bool_]
_Preferences = Callable[[Sequence[int]], Iterable[_Mask]]
"""From the pictures chosen so far: where to look for the next, and where to look failing that."""

# A wide range drawn early can leave no room for the rest, so a set is tried this often.
_TRIES = 6
# After this many different ranges in a row have found no set, the rest are unlikely to.
_MAX_MISSES = 1000


class Drawing:
    """`pictures` are in a seeded order. Each draft counts against its pictures' uses, as the `kept` items do."""

    def __init__(self, pictures: Sequence[Dated], kept: Sequence[Item], config: ItemsConfig, random: Random) -> None:
        self._pictures = pictures
        self._config = config
        self._random = random
        self._first = np.array([each.span.first for each in pictures], np.int32)
        self._last = np.array([each.span.last for each in pictures], np.int32)
        self._category = np.unique([each.category for each in pictures], return_inverse=True)[1].astype(np.int32)
        uses = Counter(image_id for item in kept for image_id in item.image_ids)
        self._uses = np.array([uses[each.image_id] for each in pictures], np.int32)
        self._taken = {item.item_id for item in kept}

    def of_one_category(self, kind: Kind) -> Iterator[Item]:
        return self._sets(kind, SIZES[kind], lambda chosen: [self._category == self._category[chosen[0]]])

    def mixed_sorts(self) -> Iterator[Item]:
        def preferences(chosen: Sequence[int]) -> Iterator[_Mask]:
            yield np.logical_and.reduce([self._category != self._category[each] for each in chosen])
            if len(chosen) > 1:
                yield np.ones(len(self._pictures), bool)

        return self._sets(Kind.SORT, SIZES[Kind.SORT] + 1, preferences)

    def for_events(self, events: Sequence[Event]) -> Iterator[Item]:
        """Lest the right picture stand out, the others are of its category, or else from some other event's year."""
        years, is_exact = np.sort([e.year for e in events]), np.array([each.is_exact for each in self._pictures], bool)
        is_plausible = np.searchsorted(years, self._first) < np.searchsorted(years, self._last, "right")
        fresh = [each for each in events if Item(Kind.EVENT, (), "", event=each).item_id not in self._taken]
        last_turns = {event.year: turn for turn, event in enumerate(fresh)}
        wanted_until = np.array([last_turns.get(p.span.first, -1) if p.is_exact else -1 for p in self._pictures], int)

        def preferences(turn: int, chosen: Sequence[int]) -> Iterator[_Mask]:
            # A picture keeps its last use for an event of its own year that is still to come.
            is_spare = (wanted_until < turn) | (self._uses < self._config.max_uses - 1)
            is_alike = is_spare & (self._category == self._category[chosen[0]])
            yield from (is_alike & is_plausible, is_alike, is_spare & is_plausible, is_spare, np.ones_like(is_spare))

        for turn, event in enumerate(fresh):
            target = self._least_used(is_exact & (self._first == event.year))
            if target is not None and (
                chosen := self._accompany(target, SIZES[Kind.EVENT], partial(preferences, turn))
            ):
                yield self._take(Item(Kind.EVENT, self._ids(chosen), "", event=event), chosen)

    def _sets(self, kind: Kind, size: int, preferences: _Preferences) -> Iterator[Item]:
        """Every picture gets its turn before any gets another."""
        hopeless, misses = set(), 0
        for turn, (number, picture) in product(range(self._config.max_uses), enumerate(self._pictures)):
            if self._uses[number] > turn or (picture.span, picture.category) in hopeless:
                continue
            if not (chosen := self._accompany(number, size, preferences)):
                hopeless.add((picture.span, picture.category))
                if (misses := misses + 1) == _MAX_MISSES:
                    return
                continue
            misses = 0
            draft = Item(kind, self._ids(sorted(chosen, key=lambda each: int(self._first[each]))), "")
            if draft.item_id not in self._taken:
                yield self._take(draft, chosen)

    def _accompany(self, start: int, size: int, preferences: _Preferences) -> list[int] | None:
        gap = self._config.min_gap
        for _ in range(_TRIES):
            chosen, apart = [start], np.ones(len(self._pictures), bool)
            while len(chosen) < size:
                apart &= (self._first >= self._last[chosen[-1]] + gap) | (self._last <= self._first[chosen[-1]] - gap)
                found = (self._least_used(apart & mask) for mask in preferences(chosen))
                if (following := next((each for each in found if each is not None), None)) is None:
                    break
                chosen.append(following)
            if len(chosen) in (1, size):
                return chosen if len(chosen) == size else None
        return None

    def _least_used(self, among: _Mask) -> int | None:
        for most in range(min(self._config.max_uses, int(self._uses.max(initial=0)) + 1)):
            if len(numbers := np.flatnonzero(among & (self._uses <= most))):
                return int(numbers[self._random.randrange(len(numbers))])
        return None

    def _take(self, draft: Item, chosen: Sequence[int]) -> Item:
        self._taken.add(draft.item_id)
        self._uses[list(chosen)] += 1
        return draft

    def _ids(self, chosen: Iterable[int]) -> tuple[str, ...]:
        return tuple(self._pictures[number].image_id for number in chosen)
