"""Notices the loss of what a workspace could not make again: people's decisions, and what has been paid for.

None of those ever shrinks, so inventory.json keeps the most that the workspace has held of each.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from visual_explica.core.errors import ExplainedError, InputError
from visual_explica.core.files import read_record, shown, write_atomically
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.status import typed
from visual_explica.workspace.store import Store

log = logging.getLogger(__name__)

_COUNTS = TypeAdapter(dict[str, int])
BOUGHT_AGAIN = "Generated pictures would be paid for again."
ASKED_AGAIN = "Models would be paid for them again."
_TABLES = {
    "pictures": ("pictures' credits", "A draft's picks would be forgotten too."),
    "notes": ("notes", BOUGHT_AGAIN),
    "replies": ("replies", ASKED_AGAIN),
    "source_replies": ("searches", "They would be asked for again, and may come out differently."),
    "drawn_first": ("sentences that are drawn first", BOUGHT_AGAIN),
}


@dataclass(frozen=True)
class Holding:
    """The file or folder at `path` has `count` of these `things`. `cost` says what going on without any means."""

    path: Path
    count: int
    things: str
    cost: str


def require_no_loss(workspace: Workspace, store: Store | None = None) -> None:
    """Raises InputError if the workspace holds less than it has held. Without the `store`, only the logs count."""
    require_whole(workspace, _holdings(workspace, store))


def require_whole(workspace: Workspace, holdings: Mapping[str, Holding]) -> None:
    """Raises InputError if any of the holdings is smaller than it has been."""
    losses = _losses(workspace, holdings)
    if losses:
        advice = "Restore that from a backup. Or else go on without it:"
        raise InputError("\n".join([*losses, advice, f"{typed('build', workspace)} --accept-loss"]))


def accept_loss(workspace: Workspace, store: Store) -> None:
    """Takes what the workspace holds now as all that there is."""
    for loss in _losses(workspace, _holdings(workspace, store)):
        log.warning("%s", loss)
    workspace.inventory.unlink(missing_ok=True)


def forget_sources(workspace: Workspace, store: Store) -> None:
    """Deletes what sources have replied and proposed, on purpose, so that it is no loss."""
    with _lock(workspace):
        _write(workspace, _read(workspace) | {"source_replies": 0})
        store.forget_sources()


@contextmanager
def guarded_against_loss(workspace: Workspace, store: Store | None = None) -> Iterator[None]:
    """Requires that nothing is lost. However the work then ends, it records what has been added."""
    require_no_loss(workspace, store)
    try:
        yield
    finally:
        with suppress(OSError, ExplainedError):  # The work's own error says more, and the next command counts again.
            _record(workspace, store)


def _holdings(workspace: Workspace, store: Store | None) -> dict[str, Holding]:
    """The keys are a stored format."""
    decisions = workspace.decisions
    votes_lost = "Raters' votes would be gone from the next release."
    holdings = {
        "decisions": Holding(decisions, _lines(decisions), "decisions", "Picks and bans would be forgotten."),
        "study": Holding(workspace.study, _lines(workspace.study), "records", votes_lost),
    }
    if store:
        for table, (things, cost) in _TABLES.items():
            holdings[table] = Holding(workspace.store, store.count(table), things, cost)
        folder = workspace.images / "sources"
        present = sum((folder / image_id).exists() for image_id in store.generated_ids())
        holdings["generated"] = Holding(folder, present, "generated pictures", "They would be paid for again.")
    return holdings


def _losses(workspace: Workspace, holdings: Mapping[str, Holding]) -> list[str]:
    held = _read(workspace)
    losses = []
    for name, holding in holdings.items():
        if holding.count < held.get(name, 0):
            lost = f"{held[name] - holding.count:,} of its {held[name]:,} {holding.things}"
            losses.append(f"{shown(holding.path)} has lost {lost}. {holding.cost}")
    return losses


def _record(workspace: Workspace, store: Store | None) -> None:
    with _lock(workspace):
        before = _read(workspace)
        holdings = _holdings(workspace, store)
        grown = {name: holding.count for name, holding in holdings.items() if holding.count > before.get(name, 0)}
        if grown:
            _write(workspace, before | grown)


def _lock(workspace: Workspace) -> FileLock:
    return FileLock(workspace.root / ".inventory.lock")


def _read(workspace: Workspace) -> dict[str, int]:
    path = workspace.inventory
    return read_record(path, _COUNTS, "Delete it. An earlier loss then goes unnoticed.") if path.exists() else {}


def _write(workspace: Workspace, counts: dict[str, int]) -> None:
    write_atomically(workspace.inventory, _COUNTS.dump_json(counts, indent=2))


def _lines(path: Path) -> int:
    """A last line that was cut off is no record."""
    lines = path.read_bytes().splitlines() if path.exists() else []
    return sum(line.rstrip().endswith(b"}") for line in lines)
