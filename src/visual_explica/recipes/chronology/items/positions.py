"""Balances where the right answers stand, exactly.

Items come in blocks. Those of a block have one pattern of places, shifted round by each amount once, so every place
holds the answer equally often, and in a sort every place holds each rank equally often.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from random import Random

from visual_explica.recipes.chronology.items.records import Item, Kind

_Pattern = tuple[int, ...]
_Slot = tuple[_Pattern, int]


def width(item: Item) -> int:
    """The number of places that its answer could have."""
    return len(item.options or item.image_ids)


def balance_positions(kept: Sequence[Item], drafts: Sequence[Item], random: Random) -> list[Item]:
    """All have one kind and width. A draft has its right option first, or its pictures from oldest to newest.

    Drafts first fill the gaps in the blocks of the `kept`. Whatever is then in no whole block is left out.
    """
    example, by_slot = [*kept, *drafts][0], defaultdict(list)
    size = width(example)
    for item in kept:
        by_slot[_slot(item)].append(item)
    patterns = [(0, *rest) for rest in permutations(range(1, size))] if example.kind is Kind.SORT else [(0,)]
    random.shuffle(patterns)
    blocks = Counter({each: max(len(by_slot[each, shift]) for shift in range(size)) for each in patterns})
    slots = [(each, shift) for each in patterns for shift in range(size)]
    free = [slot for slot in slots for _ in range(blocks[slot[0]] - len(by_slot[slot]))]
    while len(free) + size <= len(drafts):
        blocks[rarest := min(patterns, key=blocks.__getitem__)] += 1
        free += [(rarest, shift) for shift in range(size)]
    free = free[: len(drafts)]
    random.shuffle(free)
    for slot, draft in zip(free, drafts, strict=False):
        by_slot[slot].append(_arranged(draft, slot, random))
    whole = {each: min(len(by_slot[each, shift]) for shift in range(size)) for each in patterns}
    return [item for slot in slots for item in by_slot[slot][: whole[slot[0]]]]


def _slot(item: Item) -> _Slot:
    places = [item.options.index(item.answer)] if item.options else [int(each) - 1 for each in item.answer.split(",")]
    return tuple((place - places[0]) % width(item) for place in places), places[0]


def _arranged(draft: Item, slot: _Slot, random: Random) -> Item:
    parts, (pattern, shift) = draft.options or draft.image_ids, slot
    places = [(place + shift) % len(parts) for place in pattern]
    others = [place for place in range(len(parts)) if place not in places]
    random.shuffle(others)
    shown = tuple(part for _, part in sorted(zip([*places, *others], parts, strict=True)))
    if draft.options:
        return replace(draft, options=shown)
    return replace(draft, image_ids=shown, answer=",".join(str(place + 1) for place in places))
