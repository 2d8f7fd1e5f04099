"""Chooses a split's items: those of the latest release that still hold, and as many more as the pictures allow."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest
from random import Random
from typing import TypeVar

from visual_explica.core.files import digest
from visual_explica.recipes.chronology.items.drawing import Drawing
from visual_explica.recipes.chronology.items.positions import balance_positions, width
from visual_explica.recipes.chronology.items.records import Dated, Event, Item, Kind, work_out
from visual_explica.recipes.chronology.settings import ItemsConfig

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

# An era with under this share of the pictures of its category's second largest is too rare to cut the others down to.
_RARE = 0.25


def sample_items(
    pictures: Iterable[Dated], events: Iterable[Event], previous: Iterable[Item], config: ItemsConfig
) -> dict[Kind, list[Item]]:
    """Given its own result as `previous`, it returns that, so an unchanged build changes nothing."""
    ordered = sorted(pictures, key=lambda each: digest(config.seed, each.image_id))
    happenings = sorted(events, key=lambda each: digest(config.seed, each.text, each.category))
    valid, sampled = _still_valid(previous, ordered, happenings, config.min_gap), {}
    if config.balance_eras:  # A category that is left with one era gives it away.
        groups = _grouped((each for each in ordered if each.era), lambda each: each.category).values()
        lone = {each.image_id for group in groups if len({each.era for each in group}) == 1 for each in group}
        valid = [item for item in valid if item.kind is not Kind.ERA or item.image_ids[0] not in lone]
    for kind in Kind:
        items, before = _by_id(each for each in valid if each.kind is kind)[: config.max_items], None
        while items != before:  # After the first pass, each only adds whole blocks.
            items, before = _extended(kind, items, ordered, happenings, config), items
        sampled[kind] = items
    return sampled


def _still_valid(
    previous: Iterable[Item], pictures: Sequence[Dated], events: Sequence[Event], min_gap: int
) -> list[Item]:
    """With their events as the table has them now."""
    by_id, current = {each.image_id: each for each in pictures}, {(e.text, e.category): e for e in events}
    items = (
        replace(item, event=current.get((item.event.text, item.event.category))) if item.event else item
        for item in previous
        if all(image_id in by_id for image_id in item.image_ids)
    )
    return [item for item in items if work_out(item, [by_id[each] for each in item.image_ids], min_gap) == item.answer]


def _extended(
    kind: Kind, kept: Sequence[Item], pictures: Sequence[Dated], events: Sequence[Event], config: ItemsConfig
) -> list[Item]:
    random = Random(digest(config.seed, kind))
    drafts = list(islice(_drafts(kind, kept, pictures, events, config, random), config.max_items - len(kept)))
    if kind is Kind.YEAR:
        return _by_id([*kept, *drafts])
    old, new = _grouped(kept, width), _grouped(drafts, width)
    return _by_id(item for size in sorted(old | new) for item in balance_positions(old[size], new[size], random))


def _drafts(
    kind: Kind,
    kept: Sequence[Item],
    pictures: Sequence[Dated],
    events: Sequence[Event],
    config: ItemsConfig,
    random: Random,
) -> Iterator[Item]:
    match kind:
        case Kind.ERA:
            return _era_drafts([each for each in pictures if each.era], kept, config, random)
        case Kind.YEAR:
            cells = _grouped((each for each in pictures if each.is_exact), lambda each: each.span.first)
            spread = _evenly(cells, kept, {}) if len(cells) > 1 else ()
            return (Item(kind, (each.image_id,), str(each.span.first)) for each in spread)
        case Kind.EARLIER:
            return Drawing([each for each in pictures if each.is_color], kept, config, random).of_one_category(kind)
        case Kind.SORT:
            drawing = Drawing(pictures, kept, config, random)
            return filter(None, chain.from_iterable(zip_longest(drawing.of_one_category(kind), drawing.mixed_sorts())))
        case Kind.EVENT:
            return Drawing(pictures, kept, config, random).for_events(events)


def _era_drafts(pictures: Sequence[Dated], kept: Sequence[Item], config: ItemsConfig, random: Random) -> Iterator[Item]:
    cells = _grouped(pictures, lambda each: (each.category, each.era or ""))
    caps: dict[tuple[str, str], int] = {}
    if config.balance_eras:
        for same in _grouped(cells, lambda cell: cell[0]).values():
            caps |= dict.fromkeys(same, _fair_count([len(cells[cell]) for cell in same]))
    # An era that is never right would be an option to rule out unseen.
    eras = sorted({cell[1] for cell in cells if caps.get(cell) != 0})
    for picture in _evenly(cells, kept, caps) if len(eras) > 1 else ():
        # So is one that its category never has, which therefore only fills up the list.
        others = random.sample([era for era in eras if era != picture.era], len(eras) - 1)
        others.sort(key=lambda era: (picture.category, era) not in cells)
        options = (picture.era or "", *others[: config.era_options - 1])
        yield Item(Kind.ERA, (picture.image_id,), picture.era or "", options)


def _fair_count(counts: Sequence[int]) -> int:
    """How many pictures to take from each era of a category. None from a category that would give its era away."""
    second = sorted([0, *counts])[-2]
    return min(count for count in counts if count >= _RARE * second) if second else 0


def _evenly(cells: Mapping[K, Sequence[Dated]], kept: Sequence[Item], caps: Mapping[K, int]) -> Iterator[Dated]:
    """The pictures that no item has, always from the cell that has given the fewest."""
    asked, turns = {item.image_ids[0] for item in kept}, list[tuple[int, Dated]]()
    for cell, pictures in cells.items():
        fresh = [each for each in pictures if each.image_id not in asked]
        turns += zip(range(len(pictures) - len(fresh), caps.get(cell, len(pictures))), fresh, strict=False)
    return (picture for _, picture in sorted(turns, key=lambda turn: turn[0]))


def _grouped(things: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for each in things:
        groups[key(each)].append(each)
    return groups


def _by_id(items: Iterable[Item]) -> list[Item]:
    return sorted(items, key=lambda item: item.item_id)
