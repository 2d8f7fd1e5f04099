"""Draws sets of pictures whose dates lie apart, for one task. It works on masks, and never lists pairs.

A picture is known here by its index in the drawing's list. The results are drafts: items that have no answer until
`balance_positions` arranges them.
"""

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
"""Takes the pictures chosen so far, and gives the masks in which to look for the next one, best first."""

# A wide range drawn early can leave no room for the rest, so a set is tried this often.
_TRIES = 6
# After this many different ranges in a row have found no set, the rest are unlikely to.
_MAX_MISSES = 1000


class Drawing:
    """A drawing makes the drafts of one task, and counts how often it has used each picture.

    `pictures` are in a seeded order. Each draft counts against its pictures' uses, as the `kept` items do.
    """

    def __init__(self, pictures: Sequence[Dated], kept: Sequence[Item], config: ItemsConfig, random: Random) -> None:
        self._pictures = pictures
        self._config = config
        self._random = random
        self._first_years = np.array([picture.span.first for picture in pictures], np.int32)
        self._last_years = np.array([picture.span.last for picture in pictures], np.int32)
        _, category_numbers = np.unique([picture.category for picture in pictures], return_inverse=True)
        self._categories = category_numbers.astype(np.int32)
        uses = Counter(image_id for item in kept for image_id in item.image_ids)
        self._uses = np.array([uses[picture.image_id] for picture in pictures], np.int32)
        self._taken_ids = {item.item_id for item in kept}

    def of_one_category(self, kind: Kind) -> Iterator[Item]:
        """Yields drafts whose pictures share a category, and run from oldest to newest."""
        return self._draw_sets(kind, SIZES[kind], lambda chosen: [self._in_category_of(chosen[0])])

    def mixed_sorts(self) -> Iterator[Item]:
        """Yields drafts of sorts whose pictures are of at least two categories, and of more where they can be."""

        def preferences(chosen: Sequence[int]) -> Iterator[_Mask]:
            yield np.logical_and.reduce([~self._in_category_of(index) for index in chosen])
            if len(chosen) > 1:  # The set is mixed already, so any category will do.
                yield self._everything()

        return self._draw_sets(Kind.SORT, SIZES[Kind.SORT] + 1, preferences)

    def for_events(self, events: Sequence[Event]) -> Iterator[Item]:
        """Yields a draft for each new event that the pictures allow. Its first picture is from the event's year.

        So that the right picture does not stand out, the others are of its category, or else from some other event's
        year.
        """
        is_exact = np.array([picture.is_exact for picture in self._pictures], bool)
        is_plausible = self._holds_a_year_of(events)
        new_events = [event for event in events if _event_draft(event).item_id not in self._taken_ids]
        wanted_until = self._last_turns_wanted(new_events)

        def preferences(turn: int, chosen: Sequence[int]) -> Iterator[_Mask]:
            # A picture keeps its last use for an event of its own year that is still to come.
            is_spare = (wanted_until < turn) | (self._uses < self._config.max_uses - 1)
            is_spare_and_alike = is_spare & self._in_category_of(chosen[0])
            yield is_spare_and_alike & is_plausible
            yield is_spare_and_alike
            yield is_spare & is_plausible
            yield is_spare
            yield self._everything()

        for turn, event in enumerate(new_events):
            right_picture = self._draw_least_used(is_exact & (self._first_years == event.year))
            if right_picture is None:
                continue
            chosen = self._complete_set(right_picture, SIZES[Kind.EVENT], partial(preferences, turn))
            if chosen:
                draft = _event_draft(event, self._image_ids(chosen))
                self._record(draft, chosen)
                yield draft

    def _holds_a_year_of(self, events: Sequence[Event]) -> _Mask:
        """Marks the pictures whose range holds the year of any of these events."""
        years = np.sort([event.year for event in events])
        events_before_start = np.searchsorted(years, self._first_years)
        events_until_end = np.searchsorted(years, self._last_years, "right")
        return events_before_start < events_until_end

    def _last_turns_wanted(self, events: Sequence[Event]) -> npt.NDArray[np.int64]:
        """Returns, for each picture, the index of the last event that it could be the answer to, or -1."""
        last_turns = {event.year: turn for turn, event in enumerate(events)}
        turns = [last_turns.get(picture.span.first, -1) if picture.is_exact else -1 for picture in self._pictures]
        return np.array(turns, np.int64)

    def _draw_sets(self, kind: Kind, size: int, preferences: _Preferences) -> Iterator[Item]:
        """Yields a draft around each picture in turn. Every picture gets its turn before any gets another."""
        hopeless = set()
        misses_in_a_row = 0
        for turn, (index, picture) in product(range(self._config.max_uses), enumerate(self._pictures)):
            if self._uses[index] > turn or (picture.span, picture.category) in hopeless:
                continue
            chosen = self._complete_set(index, size, preferences)
            if not chosen:
                hopeless.add((picture.span, picture.category))
                misses_in_a_row += 1
                if misses_in_a_row == _MAX_MISSES:
                    return
                continue
            misses_in_a_row = 0
            oldest_first = sorted(chosen, key=lambda member: int(self._first_years[member]))
            draft = Item(kind, self._image_ids(oldest_first), answer="")
            if draft.item_id not in self._taken_ids:
                self._record(draft, chosen)
                yield draft

    def _complete_set(self, start: int, size: int, preferences: _Preferences) -> list[int] | None:
        """Returns `size` pictures that lie apart, beginning with `start`, or None if no such set was found."""
        for _ in range(_TRIES):
            chosen = self._try_set(start, size, preferences)
            if len(chosen) == size:
                return chosen
            if len(chosen) == 1:  # Not even a second picture fits, and another try would not change that.
                return None
        return None

    def _try_set(self, start: int, size: int, preferences: _Preferences) -> list[int]:
        """Returns `start` and the pictures drawn after it, until there are `size` or no other fits."""
        chosen = [start]
        is_apart = self._everything()
        while len(chosen) < size:
            is_apart &= self._apart_from(chosen[-1])
            following = self._draw_preferred(is_apart, preferences(chosen))
            if following is None:
                break
            chosen.append(following)
        return chosen

    def _draw_preferred(self, allowed: _Mask, preferred: Iterable[_Mask]) -> int | None:
        """Draws an allowed picture from the first of the `preferred` masks that has one."""
        for mask in preferred:
            index = self._draw_least_used(allowed & mask)
            if index is not None:
                return index
        return None

    def _draw_least_used(self, among: _Mask) -> int | None:
        """Draws one of the least used of these pictures, or returns None if none has a use left."""
        most_uses_so_far = int(self._uses.max(initial=0))
        for uses in range(min(self._config.max_uses, most_uses_so_far + 1)):
            indices = np.flatnonzero(among & (self._uses <= uses))
            if len(indices):
                return int(indices[self._random.randrange(len(indices))])
        return None

    def _apart_from(self, index: int) -> _Mask:
        """Marks the pictures that lie at least `min_gap` years from this one."""
        is_later: _Mask = self._first_years >= self._last_years[index] + self._config.min_gap
        is_earlier: _Mask = self._last_years <= self._first_years[index] - self._config.min_gap
        return is_later | is_earlier

    def _in_category_of(self, index: int) -> _Mask:
        is_alike: _Mask = self._categories == self._categories[index]
        return is_alike

    def _everything(self) -> _Mask:
        return np.ones(len(self._pictures), bool)

    def _record(self, draft: Item, chosen: Sequence[int]) -> None:
        """Notes that the draft is taken, and counts one use of each of its pictures."""
        self._taken_ids.add(draft.item_id)
        self._uses[list(chosen)] += 1

    def _image_ids(self, indices: Iterable[int]) -> tuple[str, ...]:
        return tuple(self._pictures[index].image_id for index in indices)


def _event_draft(event: Event, image_ids: tuple[str, ...] = ()) -> Item:
    """Returns a draft about the event. Its id is the same with any pictures, or with none."""
    return Item(Kind.EVENT, image_ids, answer="", event=event)
