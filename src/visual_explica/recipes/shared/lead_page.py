"""Draws the lead's pages from a board. The served page and the report.html of a build have the same templates."""

import shlex
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from visual_explica.core.files import digest, shown, write_if_changed
from visual_explica.core.templates import listed
from visual_explica.recipes.shared.board import Board, Look
from visual_explica.recipes.shared.released_rulings import ReleasedRulings
from visual_explica.release.files import MANIFEST
from visual_explica.release.listing import list_releases
from visual_explica.report.changes import Changes, Standing, compare
from visual_explica.report.pages import Previews, page_template
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.status import Status
from visual_explica.workspace.store import Store, Table

_MAX_CASES = 5
_LINES = TypeAdapter(list[str])
PANELS = ("overview", "cases", "changes", "help", "study", "counts")
"""The parts above the cards, which a served page replaces when they change."""


class LeadPage:
    """`status` is the last build's, of which the counts are brought up to date."""

    looks = tuple(Look)

    def __init__(self, board: Board, status: Status, workspace: Workspace, store: Store, *, is_served: bool) -> None:
        self.board = board
        self.status: Status = board.recount(status)
        self.is_served = is_served
        self._store = store
        self.previews = Previews(workspace, board.log.banned(), board.reported, is_served=is_served)
        self._workspace = workspace
        releases = list_releases(workspace.releases)
        self.latest = releases[-1] if releases else None
        self.released = _released(board, self.latest) if self.latest else {}

    @cached_property
    def changes(self) -> Changes:
        """What the next release would have that differs from the latest."""
        return compare(self.released, self.board.releasable) if self.latest else Changes()

    @cached_property
    def unseen(self) -> int:
        """The number of things that are ready, and that the lead has not kept as they are."""
        standings = self.board.standings
        return sum(standing.is_ready and self.board.look(key) is not Look.KEPT for key, standing in standings.items())

    @cached_property
    def has_rulings_to_release(self) -> bool:
        return ReleasedRulings(self._store, self._workspace.releases, self.board.log).lacks_some()

    @property
    def left_out(self) -> list[str]:
        """A line for each row of the corpus that is not indexed, and can be named."""
        return left_out_rows(self._store).get("left_out") or []

    def mark(self, key: str) -> str:
        """Returns the words by which a card says whether the lead has seen it as it is, or "" if none are needed."""
        look = self.board.look(key)
        if look is Look.DROPPED or not self.board.standings[key].is_ready:
            return ""
        if look is Look.KEPT:
            return "Kept by you"
        if look is Look.CHANGED:
            return "Changed since you kept it"
        if self.latest and key in self._gained:
            return f"New since release {self.latest.name}"
        if self.latest and key in self._changed:
            return f"Changed since release {self.latest.name}"
        return ""

    def summary_of_changes(self) -> str:
        """Returns what the next release would change, in a sentence or two."""
        noun = self.board.noun
        counts = {"lose": self.changes.lost, "change": self.changes.changed, "gain": self.changes.gained}
        parts = [f"{verb} {len(keys):,} {noun}{'s' * (len(keys) > 1)}" for verb, keys in counts.items() if keys]
        summary = (
            f"The next release would {listed(parts)}." if parts else f"The next release would have the same {noun}s."
        )
        if self.board.looks and self.unseen:
            summary += f" You have not looked over {self.unseen:,} of those that are {self.board.ready_word}."
        return summary

    def seen(self, key: str) -> str:
        """Returns a hash of what a card shows, by which a click on an outdated card is told."""
        standing = self.board.standings[key]
        return digest(standing.texts, standing.image_ids)[:12]

    def next_steps(self) -> list[str]:
        return self.status.next_steps(self._workspace, _MAX_CASES)

    def whole(self, template: str, **context: object) -> str:
        """Returns a whole page."""
        workspace = self._workspace
        return page_template(self.board.package, template).render(
            self._context,
            parts=self._macros,
            title=f"Build of {workspace.root.name}",
            panels=PANELS,
            built={"workspace": shlex.quote(shown(workspace.root)), "releases": shown(workspace.releases)},
            **context,
        )

    def part(self, name: str, *arguments: object) -> str:
        """Returns a part of a page, which is a macro of lead_parts.html."""
        return str(getattr(self._macros, name)(*arguments))

    @cached_property
    def _context(self) -> dict[str, Any]:
        shared = {"board": self.board, "status": self.status, "previews": self.previews}
        return shared | {"page": self, "workspace": str(self._workspace.root)}

    @cached_property
    def _macros(self) -> object:
        return page_template(self.board.package, "lead_parts.html").make_module(self._context)

    @cached_property
    def _gained(self) -> set[str]:
        return set(self.changes.gained)

    @cached_property
    def _changed(self) -> set[str]:
        return set(self.changes.changed)


def left_out_rows(store: Store) -> Table[list[str]]:
    return store.table("last_build", _LINES)


def _released(board: Board, release: Path) -> Mapping[str, Standing]:
    return _read_released(type(board), release, (release / MANIFEST).stat().st_mtime_ns)


@lru_cache(maxsize=1)  # A served page is drawn anew at every click.
def _read_released(kind: type[Board], release: Path, _written_at: int) -> Mapping[str, Standing]:
    return kind.released(release)


def save_report(
    board: Board, status: Status, workspace: Workspace, store: Store, left_out: Sequence[str], *, is_overtaken: bool
) -> None:
    """Writes report.html and the status. If another build is to follow at once, the report is left to that."""
    try:
        left_out_rows(store).put("left_out", [line.encode(errors="backslashreplace").decode() for line in left_out])
        if not (is_overtaken and workspace.report.exists()):
            page = LeadPage(board, status, workspace, store, is_served=False)
            write_if_changed(workspace.report, page.whole("report.html").encode(errors="backslashreplace"))
    finally:
        status.write(workspace.status)
