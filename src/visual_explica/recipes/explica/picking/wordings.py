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
    """`came`, `left` and `joined` count the table's changes. `joined` is when it last got a new partner.

    `places` are its pairs' ids, each with its partner there.
    """

    came: int
    left: int | None = None
    joined: int = 0
    places: list[tuple[str, str]] = []

    @property
    def partners(self) -> set[str]:
        return {partner for _, partner in self.places}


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
        now = 1 + max((stay.left or max(stay.came, stay.joined) for stay in self._stays.values()), default=0)
        for sentence in known:
            self._stays.setdefault(sentence, _Stay(came=0))
        for sentence, stay in self._stays.items():
            if sentence not in places and stay.left is None:
                stay.left = now
        for sentence, found in places.items():
            before = self._stays.get(sentence)
            stay = self._stays[sentence] = _Stay(came=now, joined=now, places=found)
            if before and not before.left:
                stay.came, stay.joined = before.came, now if stay.partners - before.partners else before.joined
        write_if_changed(self._path, _STAYS.dump_json(self._stays, indent=1))

    def departed(self, sentences: Iterable[str]) -> list[str]:
        return [sentence for sentence in sentences if sentence in self._stays and self._stays[sentence].left]

    def successors(self, departed: Iterable[str]) -> dict[str, str]:
        """By the sentence that has come in its place or is like it, each departed one that has such."""
        present, matches = {new: stay for new, stay in self._stays.items() if not stay.left}, []
        for old in departed:
            gone = self._stays[old]
            since = {new: stay for new, stay in present.items() if stay.joined >= (gone.left or 0)}
            # Ids shift in a table that has none of its own, so the same partner is the surer sign.
            beside = {new for new, stay in since.items() if stay.partners & gone.partners}
            later = [new for new, stay in present.items() if stay.came > gone.came]
            same_id = {new for new in later if new in since and dict(since[new].places).keys() & dict(gone.places)}
            for new in {*beside, *same_id, *difflib.get_close_matches(old, later, cutoff=_ALIKE)}:
                matches.append((-difflib.SequenceMatcher(None, old, new).ratio(), new, old, new in beside))
        found: dict[str, str] = {}
        for _, new, old, is_beside in sorted(matches):
            if new not in found and (is_beside or old not in found.values()):
                found[new] = old
        return found
