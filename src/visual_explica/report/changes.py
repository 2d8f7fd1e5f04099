"""What a build has changed, by comparing a line of text for each thing with the last build's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from visual_explica.core.files import read_record, write_if_changed


@dataclass(frozen=True)
class Change:
    name: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Changes:
    """`latest` are those of the last build that made any, which was this one if they are `is_fresh`."""

    states: Mapping[str, str]
    latest: Sequence[Change] = ()
    is_fresh: bool = False


_SAVED = TypeAdapter(Changes)


def record_changes(path: Path, states: Mapping[str, str]) -> Changes:
    old = read_record(path, _SAVED, "Delete it.") if path.exists() else Changes(states)
    every = (Change(name, old.states.get(name), states.get(name)) for name in {**states, **old.states})
    found = [each for each in every if each.before != each.after]
    write_if_changed(path, _SAVED.dump_json(changes := Changes(states, found or old.latest, bool(found))))
    return changes
