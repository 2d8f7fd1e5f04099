"""Each sentence's candidates, from any round, that screening rejected or flagged."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.files import read_record, write_if_changed
from visual_explica.core.reasons import Reason
from visual_explica.pictures.records import Candidate


@dataclass(frozen=True)
class Reject:
    """`round` is the first in which it was dropped. Format 1 did not record that."""

    image_id: str
    reasons: tuple[Reason, ...] = ()
    flags: tuple[Reason, ...] = ()
    round: int = 1


_SAVED = TypeAdapter(dict[str, list[Reject]])
_CACHED = TypeAdapter(list[Reject])


class Rejects:
    """A workspace of format 1 may hold them in its cache alone, so that is asked too."""

    def __init__(self, path: Path, cache: Cache) -> None:
        self._path = path
        self._cache = cache
        self._by_sentence = read_record(path, _SAVED, "Restore it, or delete it.") if path.exists() else {}

    def of(self, sentence: str) -> list[Reject]:
        if sentence in self._by_sentence:
            return self._by_sentence[sentence]
        return _CACHED.validate_json(self._cache.get(("objections", sentence)) or b"[]")

    def add(self, sentence: str, number: int, judged: Iterable[Candidate]) -> None:
        """A picture's latest verdict counts."""
        verdicts = {each.image_id: each for each in self.of(sentence)}
        for each in judged:
            first = verdicts[each.image_id].round if each.image_id in verdicts else number
            verdicts[each.image_id] = Reject(each.image_id, each.reasons, round=first)
        self._by_sentence[sentence] = [each for each in verdicts.values() if each.reasons or each.flags]

    def save(self, sentences: Iterable[str]) -> None:
        everything = self._by_sentence | {sentence: self.of(sentence) for sentence in sentences}
        write_if_changed(self._path, _SAVED.dump_json(everything, indent=1, exclude_defaults=True))
