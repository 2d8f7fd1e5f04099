"""Tells whether the lead has made rulings since the latest release."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from visual_explica.annotation.log import ReviewLog
from visual_explica.release.listing import list_releases
from visual_explica.workspace.store import Store

_COUNT = TypeAdapter(int)


class ReleasedRulings:
    """Keeps, for each release in a folder, how many rulings the log had when a build last gave it."""

    def __init__(self, store: Store, releases: Path, log: ReviewLog[Any, Any]) -> None:
        self._table = store.table("releases", _COUNT)
        self._releases = releases
        self._count = len(log.all_rulings())

    def lacks_some(self) -> bool:
        """Says whether there is a release, and there are rulings that came after it."""
        releases = list_releases(self._releases)
        return bool(releases) and self._count > (self._table.get(releases[-1].name) or 0)

    def note(self, version: str | None) -> None:
        """Records that a release, if there is one, follows from all the rulings so far."""
        if version:
            self._table.put(version, self._count)
