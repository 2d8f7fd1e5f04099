"""Compares where things stand: before a ruling and after it, or in a release and now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Standing(NamedTuple):
    """Where one of the things that a release is made of stands. `name` is what it is called, with its number.

    `texts` and `image_ids` are what a release would have of it. A picture that it lacks is None.
    """

    name: str
    is_ready: bool
    texts: tuple[str, ...]
    image_ids: tuple[str | None, ...]


@dataclass(frozen=True)
class Changes:
    """The keys of the things that have stopped being ready, that have become ready, and that are ready but differ."""

    lost: Sequence[str] = ()
    gained: Sequence[str] = ()
    changed: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.lost or self.gained or self.changed)


def compare(before: Mapping[str, Standing], after: Mapping[str, Standing]) -> Changes:
    """Returns what has changed among the things that are ready."""
    were_ready = {key: standing for key, standing in before.items() if standing.is_ready}
    are_ready = {key: standing for key, standing in after.items() if standing.is_ready}
    return Changes(
        lost=[key for key in were_ready if key not in are_ready],
        gained=[key for key in are_ready if key not in were_ready],
        changed=[key for key, standing in are_ready.items() if were_ready.get(key, standing) != standing],
    )
