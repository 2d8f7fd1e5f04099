"""Notices when a sentence that has decisions has been edited, by remembering where each sentence stood in the table."""

import difflib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import BaseModel, TypeAdapter

from visual_explica.workspace.store import Store

# A sentence of six words with a typo or a changed word is still more similar than this to what it was.
_MIN_SIMILARITY = 0.8


class _Stay(BaseModel):
    """Records when and where one sentence was in the table. Times count the versions of the table that were recorded.

    `came` is when the sentence appeared, `left` is when it disappeared, and `joined` is when it last got a new partner.
    `places` has the id of each of its pairs, with the other sentence of that pair.
    """

    came: int
    left: int | None = None
    joined: int = 0
    places: list[tuple[str, str]] = []

    @property
    def partners(self) -> set[str]:
        """Returns the sentences that this one is paired with."""
        return {partner for _, partner in self.places}

    @property
    def pair_ids(self) -> set[str]:
        """Returns the ids of the sentence's pairs."""
        return {pair_id for pair_id, _ in self.places}

    @property
    def last_change(self) -> int:
        """Returns when the sentence last came, left or got a new partner."""
        return self.left or max(self.came, self.joined)


_STAY = TypeAdapter(_Stay)


@dataclass(frozen=True)
class _Match:
    """Says that the sentence `new` may be an edit of the sentence `old`."""

    new: str
    old: str
    similarity: float
    has_same_partner: bool


class Wordings:
    """Keeps the sentences that the table has had, and tells from them which ones replaced which."""

    def __init__(self, store: Store) -> None:
        self._table = store.table("wordings", _STAY)
        self._stays = dict(self._table.all())

    def record(self, pairs: Iterable[tuple[object, str, str]], known: Iterable[str] = ()) -> None:
        """Records the table as it is now.

        `pairs` has each pair's id and two sentences. `known` are sentences that were in the table at some time.
        """
        places: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for pair_id, first, second in pairs:
            places[first].append((str(pair_id), second))
            places[second].append((str(pair_id), first))
        now = 1 + max((stay.last_change for stay in self._stays.values()), default=0)

        for sentence in known:
            self._stays.setdefault(sentence, _Stay(came=0))
        for sentence, stay in self._stays.items():
            if sentence not in places and stay.left is None:
                stay.left = now
        for sentence, own_places in places.items():
            stay = _Stay(came=now, joined=now, places=own_places)
            previous = self._stays.get(sentence)
            if previous and not previous.left:
                stay.came = previous.came
                new_partners = stay.partners - previous.partners
                if not new_partners:
                    stay.joined = previous.joined
            self._stays[sentence] = stay
        self._table.put_many(self._stays)

    def departed(self, sentences: Iterable[str]) -> list[str]:
        """Returns those of the sentences that were in the table and have left it."""
        return [sentence for sentence in sentences if sentence in self._stays and self._stays[sentence].left]

    def successors(self, departed: Iterable[str]) -> dict[str, str]:
        """Maps each sentence that seems to be an edit of a `departed` one to that old wording.

        The most similar are matched first. An old wording gets a further successor only if that has one of its
        partners, as when a sentence in two pairs was corrected in two ways.
        """
        present = {sentence: stay for sentence, stay in self._stays.items() if not stay.left}
        matches = []
        for old in departed:
            matches += _find_matches(old, self._stays[old], present)
        matches.sort(key=lambda match: (-match.similarity, match.new, match.old))

        old_wordings: dict[str, str] = {}
        for match in matches:
            if match.new in old_wordings:
                continue
            if match.has_same_partner or match.old not in old_wordings.values():
                old_wordings[match.new] = match.old
        return old_wordings


def _find_matches(old: str, old_stay: _Stay, present: dict[str, _Stay]) -> list[_Match]:
    """Returns a match for each `present` sentence that has taken the place of `old`, or came later and resembles it."""
    left_at = old_stay.left or 0
    paired_since = {sentence: stay for sentence, stay in present.items() if stay.joined >= left_at}
    came_later = [sentence for sentence, stay in present.items() if stay.came > old_stay.came]

    # Ids shift in a table that has none of its own, so the same partner is a surer sign than the same id.
    same_partner = {sentence for sentence, stay in paired_since.items() if stay.partners & old_stay.partners}
    same_id = {sentence for sentence, stay in paired_since.items() if stay.pair_ids & old_stay.pair_ids}
    same_id.intersection_update(came_later)
    similar = set(difflib.get_close_matches(old, came_later, cutoff=_MIN_SIMILARITY))

    matches = []
    for new in same_partner | same_id | similar:
        similarity = difflib.SequenceMatcher(None, old, new).ratio()
        matches.append(_Match(new, old, similarity, has_same_partner=new in same_partner))
    return matches
