"""Chooses a split's items: those of the latest release that still hold, and as many more as the pictures allow."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from random import Random
from typing import NamedTuple, TypeVar

from visual_explica.core.files import digest
from visual_explica.recipes.chronology.items.drawing import Drawing
from visual_explica.recipes.chronology.items.positions import balance_positions, width
from visual_explica.recipes.chronology.items.records import Dated, Event, Item, Kind, work_out
from visual_explica.recipes.chronology.settings import ItemsConfig

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

# An era is rare if it has under this share of the pictures of its category's second largest era. The other eras are
# not cut down to the size of a rare one.
_RARE = 0.25


@dataclass(frozen=True)
class _Pool:
    """The pictures and events that items are drawn from, each in a seeded order."""

    pictures: Sequence[Dated]
    events: Sequence[Event]


class _CategoryEra(NamedTuple):
    category: str
    era: str


def sample_items(
    pictures: Iterable[Dated], events: Iterable[Event], previous: Iterable[Item], config: ItemsConfig
) -> dict[Kind, list[Item]]:
    """Returns each task's items: the `previous` ones that still hold, and new ones.

    Given its own result as `previous`, it returns that, so an unchanged build changes nothing.
    """
    pool = _Pool(
        pictures=sorted(pictures, key=lambda picture: digest(config.seed, picture.image_id)),
        events=sorted(events, key=lambda event: digest(config.seed, event.text, event.category)),
    )
    valid = _still_valid(previous, pool, config.min_gap)
    fair = _still_fair([item for item in valid if item.kind is Kind.ERA], pool.pictures, config)
    valid = [*fair, *(item for item in valid if item.kind is not Kind.ERA)]
    sampled = {}
    for kind in Kind:
        kept = _sorted_by_id(item for item in valid if item.kind is kind)
        sampled[kind] = _extend_until_stable(kind, kept[: config.max_items], pool, config)
    return sampled


def _still_valid(previous: Iterable[Item], pool: _Pool, min_gap: int) -> list[Item]:
    """Returns the items whose pictures still give their answers, with their events as the table has them now."""
    pictures_by_id = {picture.image_id: picture for picture in pool.pictures}
    current_events = {(event.text, event.category): event for event in pool.events}
    valid = []
    for item in previous:
        if not all(image_id in pictures_by_id for image_id in item.image_ids):
            continue
        if item.event:
            item = replace(item, event=current_events.get((item.event.text, item.event.category)))
        pictures = [pictures_by_id[image_id] for image_id in item.image_ids]
        if work_out(item, pictures, min_gap) == item.answer:
            valid.append(item)
    return valid


def _still_fair(items: Sequence[Item], pictures: Sequence[Dated], config: ItemsConfig) -> list[Item]:
    """Returns the items of `era` that can stay without their options or their category telling the answer.

    None can if the eras have changed: an era that only new items offer, or that is never right, would stand out.
    """
    groups = _by_category_and_era(pictures)
    caps = _era_caps(groups) if config.balance_eras else {}
    eras = {key.era for key in groups if caps.get(key) != 0}
    if eras != {era for item in items for era in item.options}:
        return []
    asked = {item.image_ids[0] for item in items}
    staying = set()
    for key, group in groups.items():
        staying.update([picture.image_id for picture in group if picture.image_id in asked][: caps.get(key)])
    return [item for item in items if item.image_ids[0] in staying]


def _by_category_and_era(pictures: Sequence[Dated]) -> dict[_CategoryEra, list[Dated]]:
    with_era = [picture for picture in pictures if picture.era]
    return _grouped(with_era, lambda picture: _CategoryEra(picture.category, picture.era or ""))


def _extend_until_stable(kind: Kind, items: list[Item], pool: _Pool, config: ItemsConfig) -> list[Item]:
    """Extends the items until a pass changes nothing. That ends, since passes after the first only add whole blocks."""
    while True:
        extended = _extend(kind, items, pool, config)
        if extended == items:
            return extended
        items = extended


def _extend(kind: Kind, kept: Sequence[Item], pool: _Pool, config: ItemsConfig) -> list[Item]:
    """Returns the `kept` items and new ones, up to `max_items`, with the places of their answers balanced."""
    random = Random(digest(config.seed, kind))
    room = config.max_items - len(kept)
    drafts = list(islice(_drafts(kind, kept, pool, config, random), room))
    if kind is Kind.YEAR:  # It has no places to balance.
        return _sorted_by_id([*kept, *drafts])
    kept_by_width = _grouped(kept, width)
    drafts_by_width = _grouped(drafts, width)
    items = []
    for size in sorted({*kept_by_width, *drafts_by_width}):
        items += balance_positions(kept_by_width.get(size, []), drafts_by_width.get(size, []), random)
    return _sorted_by_id(items)


def _drafts(kind: Kind, kept: Sequence[Item], pool: _Pool, config: ItemsConfig, random: Random) -> Iterator[Item]:
    """Yields new items of one task, whose places are not yet balanced. Each is drawn only when it is asked for."""
    match kind:
        case Kind.ERA:
            return _era_drafts(pool.pictures, kept, config, random)
        case Kind.YEAR:
            return _year_drafts(pool.pictures, kept)
        case Kind.EARLIER:
            in_color = [picture for picture in pool.pictures if picture.is_color]
            return Drawing(in_color, kept, config, random).of_one_category(kind)
        case Kind.SORT:
            drawing = Drawing(pool.pictures, kept, config, random)
            return _alternate(drawing.of_one_category(kind), drawing.mixed_sorts())
        case Kind.EVENT:
            return Drawing(pool.pictures, kept, config, random).for_events(pool.events)


def _year_drafts(pictures: Sequence[Dated], kept: Sequence[Item]) -> Iterator[Item]:
    """Yields items spread evenly over the years, or none if there is only one year to ask about."""
    exact = [picture for picture in pictures if picture.is_exact]
    by_year = _grouped(exact, lambda picture: picture.span.first)
    if len(by_year) < 2:
        return
    for picture in _take_evenly(by_year, kept, caps={}):
        yield Item(Kind.YEAR, (picture.image_id,), str(picture.span.first))


def _era_drafts(pictures: Sequence[Dated], kept: Sequence[Item], config: ItemsConfig, random: Random) -> Iterator[Item]:
    """Yields drafts spread evenly over the eras of each category, with the right option first."""
    groups = _by_category_and_era(pictures)
    caps = _era_caps(groups) if config.balance_eras else {}
    # An era that is never right would be an option that can be ruled out without seeing the picture.
    eras = sorted({key.era for key in groups if caps.get(key) != 0})
    if len(eras) < 2:
        return
    for picture in _take_evenly(groups, kept, caps):
        answer = picture.era or ""
        wrong_eras = random.sample([era for era in eras if era != answer], len(eras) - 1)
        # An era that the picture's category never has can be ruled out too, so those only fill up the list.
        wrong_eras.sort(key=lambda era: _CategoryEra(picture.category, era) not in groups)
        options = (answer, *wrong_eras[: config.era_options - 1])
        yield Item(Kind.ERA, (picture.image_id,), answer, options)


def _era_caps(groups: Mapping[_CategoryEra, Sequence[Dated]]) -> dict[_CategoryEra, int]:
    """Returns the most pictures to take from each group, which is the same for all eras of a category."""
    caps: dict[_CategoryEra, int] = {}
    for keys_of_category in _grouped(groups, lambda key: key.category).values():
        cap = _fair_count([len(groups[key]) for key in keys_of_category])
        caps |= dict.fromkeys(keys_of_category, cap)
    return caps


def _fair_count(counts: Sequence[int]) -> int:
    """Returns how many pictures to take from each era of a category, given how many each era has."""
    if len(counts) < 2:  # The category would give its era away.
        return 0
    second_largest = sorted(counts)[-2]
    return min(count for count in counts if count >= _RARE * second_largest)


def _take_evenly(groups: Mapping[K, Sequence[Dated]], kept: Sequence[Item], caps: Mapping[K, int]) -> list[Dated]:
    """Returns the pictures that no kept item has, always taking next from the group that has given the fewest.

    A group gives no more than its cap, if it has one, and its pictures in kept items count towards that.
    """
    asked = {item.image_ids[0] for item in kept}
    by_turn = defaultdict(list)
    for key, pictures in groups.items():
        unasked = [picture for picture in pictures if picture.image_id not in asked]
        already_given = len(pictures) - len(unasked)
        cap = caps.get(key, len(pictures))
        for turn, picture in zip(range(already_given, cap), unasked, strict=False):
            by_turn[turn].append(picture)
    return [picture for turn in sorted(by_turn) for picture in by_turn[turn]]


def _alternate(one: Iterator[Item], other: Iterator[Item]) -> Iterator[Item]:
    """Yields from the two in turn, until both have run out."""
    for pair in zip_longest(one, other):
        yield from (item for item in pair if item is not None)


def _grouped(values: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for value in values:
        groups.setdefault(key(value), []).append(value)
    return groups


def _sorted_by_id(items: Iterable[Item]) -> list[Item]:
    return sorted(items, key=lambda item: item.item_id)
