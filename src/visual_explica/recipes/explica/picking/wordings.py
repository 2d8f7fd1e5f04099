"""Notices when a sentence that has decisions has been edited, by remembering where each sentence stood in the table."""

import difflib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from visual_explica.core.files import read_record, write_if_changed

# A typo or a changed word in a sentence of six words stays above this.
_ALIKE = 0.8


class _Stay(BaseModel):
    """`came` and `left` count the table's changes. `places` are its pairs' ids, each with its partner there."""

    came: int
    left: int | None = None
    places: list[tuple[str, str]] = []


_STAYS = TypeAdapter(dict[str, _Stay])


class Wordings:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._stays = read_record(path, _STAYS, "Restore it, or delete it.") if path.exists() else {}

    @property
    def is_new(self) -> bool:
        return not self._stays

    def record(self, pairs: Iterable[tuple[object, str, str]], known: Iterable[str] = ()) -> None:
        """Takes the table as it is now: each pair's id and sentences. `known` ones stood in it at some time."""
        places: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for pair_id, first, second in pairs:
            places[first].append((str(pair_id), second))
            places[second].append((str(pair_id), first))
        now = 1 + max((stay.left or stay.came for stay in self._stays.values()), default=0)
        for sentence in known:
            self._stays.setdefault(sentence, _Stay(came=0))
        for sentence, stay in self._stays.items():
            if sentence not in places and stay.left is None:
                stay.left = now
        for sentence, found in places.items():
            before = self._stays.get(sentence)
            self._stays[sentence] = _Stay(came=before.came if before and not before.left else now, places=found)
        write_if_changed(self._path, _STAYS.dump_json(self._stays, indent=1))

    def departed(self, sentences: Iterable[str]) -> list[str]:
        return [sentence for sentence in sentences if sentence in self._stays and self._stays[sentence].left]

    def successors(self, departed: Iterable[str]) -> dict[str, str]:
        """By the sentence that has come in its place or is like it, each departed one that has such."""
        matches = []
        for old in departed:
            gone = self._stays[old]
            later = {new: stay for new, stay in self._stays.items() if not stay.left and stay.came > gone.came}
            placed = [
                new for new, stay in later.items() if stay.came >= (gone.left or 0) and _share_a_place(gone, stay)
            ]
            for new in {*placed, *difflib.get_close_matches(old, later, cutoff=_ALIKE)}:
                matches.append((-difflib.SequenceMatcher(None, old, new).ratio(), new, old))
        found: dict[str, str] = {}
        for _, new, old in sorted(matches):
            if new not in found and old not in found.values():
                found[new] = old
        return found


def _share_a_place(one: _Stay, other: _Stay) -> bool:
    """The same pair id, or the same partner, since ids shift in a table that has none of its own."""
    return any(ours[0] == theirs[0] or ours[1] == theirs[1] for ours in one.places for theirs in other.places)
