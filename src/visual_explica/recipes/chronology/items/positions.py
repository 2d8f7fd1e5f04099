"""Balances the places of the right answers, exactly.

Items come in blocks. Those of a block have one pattern of places, shifted round by each amount once, so every place
holds the answer equally often, and in a sort every place holds each rank equally often.

Places count from 0 here. The pattern (0, 2, 1, 3) with a shift of 1 puts a sort's pictures, from oldest to newest, at
the places 1, 3, 2 and 0. The other tasks have one right place, so their only pattern is (0,).
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from random import Random
from typing import NamedTuple

from visual_explica.recipes.chronology.items.records import Item, Kind

_Pattern = tuple[int, ...]


class _Slot(NamedTuple):
    """One item's position in a block."""

    pattern: _Pattern
    shift: int


def width(item: Item) -> int:
    """Returns the number of places that the item's answer could have."""
    return len(item.options or item.image_ids)


def balance_positions(kept: Sequence[Item], drafts: Sequence[Item], random: Random) -> list[Item]:
    """Returns the `kept` items and the `drafts`, arranged in whole blocks. All must have one kind and one width.

    A draft has its right option first, or its pictures from oldest to newest. Drafts first fill the gaps in the blocks
    of the `kept`. Whatever is then in no whole block is left out.
    """
    example = kept[0] if kept else drafts[0]
    blocks = _shuffled_blocks(example.kind, width(example), random)
    by_slot: defaultdict[_Slot, list[Item]] = defaultdict(list)
    for item in kept:
        by_slot[_slot_of(item)].append(item)

    free_slots = _free_slots(blocks, by_slot, len(drafts))
    random.shuffle(free_slots)
    for slot, draft in zip(free_slots, drafts, strict=False):
        by_slot[slot].append(_arranged(draft, slot, random))

    balanced = []
    for block in blocks:
        whole_blocks = min(len(by_slot[slot]) for slot in block)
        for slot in block:
            balanced += by_slot[slot][:whole_blocks]
    return balanced


def _shuffled_blocks(kind: Kind, size: int, random: Random) -> list[tuple[_Slot, ...]]:
    """Returns the slots of a block of each pattern, with the patterns in a random order."""
    patterns: list[_Pattern] = [(0,)]
    if kind is Kind.SORT:
        patterns = [(0, *rest) for rest in permutations(range(1, size))]
    random.shuffle(patterns)
    return [tuple(_Slot(pattern, shift) for shift in range(size)) for pattern in patterns]


def _free_slots(
    blocks: Sequence[tuple[_Slot, ...]], by_slot: Mapping[_Slot, Sequence[Item]], draft_count: int
) -> list[_Slot]:
    """Returns up to `draft_count` slots: the gaps in the blocks begun, and then new blocks of the rarest patterns."""
    free_slots = []
    times_begun = {}
    for block in blocks:
        filled = {slot: len(by_slot.get(slot, ())) for slot in block}
        times_begun[block] = max(filled.values())
        for slot in block:
            free_slots += [slot] * (times_begun[block] - filled[slot])
    block_size = len(blocks[0])
    while len(free_slots) + block_size <= draft_count:
        rarest = min(blocks, key=lambda block: times_begun[block])
        times_begun[rarest] += 1
        free_slots += rarest
    return free_slots[:draft_count]


def _slot_of(item: Item) -> _Slot:
    """Returns the slot that an item fills, once it is arranged."""
    if item.options:
        places = [item.options.index(item.answer)]
    else:
        places = [int(number) - 1 for number in item.answer.split(",")]
    shift = places[0]
    pattern = tuple((place - shift) % width(item) for place in places)
    return _Slot(pattern, shift)


def _arranged(draft: Item, slot: _Slot, random: Random) -> Item:
    """Returns the draft with its first options or pictures at the slot's places, and the rest at random."""
    parts = draft.options or draft.image_ids
    answer_places = [(place + slot.shift) % len(parts) for place in slot.pattern]
    other_places = [place for place in range(len(parts)) if place not in answer_places]
    random.shuffle(other_places)
    by_place = dict(zip([*answer_places, *other_places], parts, strict=True))
    shown = tuple(by_place[place] for place in range(len(parts)))
    if draft.options:
        return replace(draft, options=shown)
    return replace(draft, image_ids=shown, answer=",".join(str(place + 1) for place in answer_places))
