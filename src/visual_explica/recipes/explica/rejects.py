"""Each sentence's candidates, from any round, that screening rejected."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import permanent_key
from visual_explica.core.files import read_record, write_if_changed
from visual_explica.core.reasons import Reason
from visual_explica.pictures.records import Candidate


@dataclass(frozen=True)
class Reject:
    """A candidate that screening objected to. `round` is the first in which it was dropped.

    Format 1 did not record the round. It did record `flags`: suspicions that dropped nothing. They are still read and
    counted, and never made.
    """

    image_id: str
    reasons: tuple[Reason, ...] = ()
    flags: tuple[Reason, ...] = ()
    round: int = 1


_SAVED = TypeAdapter(dict[str, list[Reject]])
_CACHED = TypeAdapter(list[Reject])


class Rejects:
    """The workspace's rejects. One of format 1 may hold them in its cache alone, so that is asked too."""

    def __init__(self, path: Path, cache: Cache) -> None:
        self._path = path
        self._cache = cache
        self._by_sentence = read_record(path, _SAVED, "Restore it, or delete it.") if path.exists() else {}

    def of(self, sentence: str) -> list[Reject]:
        """Returns the sentence's rejects."""
        if sentence in self._by_sentence:
            return self._by_sentence[sentence]
        return _CACHED.validate_json(self._cache.get(permanent_key("objections", sentence)) or b"[]")

    def add(self, sentence: str, round_number: int, judged: Iterable[Candidate]) -> None:
        """Notes screening's verdicts in one round. A picture's latest verdict replaces any earlier one."""
        verdicts = {reject.image_id: reject for reject in self.of(sentence)}
        for candidate in judged:
            earlier = verdicts.get(candidate.image_id)
            first_round = earlier.round if earlier else round_number
            verdicts[candidate.image_id] = Reject(candidate.image_id, candidate.reasons, round=first_round)
        self._by_sentence[sentence] = [reject for reject in verdicts.values() if reject.reasons or reject.flags]

    def save(self, sentences: Iterable[str]) -> None:
        """Writes all rejects to the file, with any that only the cache holds for these sentences."""
        everything = self._by_sentence | {sentence: self.of(sentence) for sentence in sentences}
        write_if_changed(self._path, _SAVED.dump_json(everything, indent=1, exclude_defaults=True))
