"""Notices the loss of what a workspace could not make again: people's decisions, and what has been paid for.

None of those ever shrinks, so the workspace keeps the most that it has held of each.
"""

import json
import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from visual_explica.core.errors import InputError
from visual_explica.core.files import read_record, shown, write_atomically
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.status import typed

log = logging.getLogger(__name__)

_COUNTS = TypeAdapter(dict[str, int])


@dataclass(frozen=True)
class _Holding:
    """A file or a folder. `count` gives its number of `things`, and `cost` says what going on without them means."""

    path: Path
    count: Callable[[Path], int]
    things: str
    cost: str


def require_no_loss(workspace: Workspace) -> None:
    """Raises InputError if the workspace holds less than it has held."""
    losses = _losses(workspace)
    if losses:
        advice = "Restore that from a backup. Or else go on without it:"
        raise InputError("\n".join([*losses, advice, f"{typed('build', workspace)} --accept-loss"]))


def accept_loss(workspace: Workspace) -> None:
    """Takes what the workspace holds now as all that there is."""
    for loss in _losses(workspace):
        log.warning("%s", loss)
    workspace.inventory.unlink(missing_ok=True)


@contextmanager
def guarded_against_loss(workspace: Workspace) -> Iterator[None]:
    """Requires that nothing is lost. However the work then ends, it records what has been added."""
    require_no_loss(workspace)
    try:
        yield
    finally:
        with suppress(OSError):  # A command that only looks may be run on a folder that it cannot write to.
            _record(workspace)


def _holdings(workspace: Workspace) -> dict[str, _Holding]:
    """The keys are a stored format."""
    bought_again = "Generated pictures would be paid for again."
    return {
        "decisions": _Holding(workspace.decisions, _lines, "decisions", "Picks and bans would be forgotten."),
        "study": _Holding(workspace.study, _lines, "records", "Raters' votes would be gone from the next release."),
        "notes": _Holding(workspace.notes, _files, "notes", bought_again),
        "replies": _Holding(workspace.replies, _replies, "replies", "Models would be paid for them again."),
        "drawn_first": _Holding(workspace.drawn_first, _entries, "sentences", bought_again),
    }


def _losses(workspace: Workspace) -> list[str]:
    held = _read(workspace)
    losses = []
    for name, holding in _holdings(workspace).items():
        count = _count(holding) if name in held else None
        if count is not None and count < held[name]:
            lost = f"{held[name] - count:,} of its {held[name]:,} {holding.things}"
            losses.append(f"{shown(holding.path)} has lost {lost}. {holding.cost}")
    return losses


def _record(workspace: Workspace) -> None:
    with FileLock(workspace.root / ".inventory.lock"):
        before = _read(workspace)
        after = dict(before)
        for name, holding in _holdings(workspace).items():
            count = _count(holding) or 0
            if count > before.get(name, 0):
                after[name] = count
        if after != before:
            write_atomically(workspace.inventory, _COUNTS.dump_json(after, indent=2))


def _read(workspace: Workspace) -> dict[str, int]:
    path = workspace.inventory
    return read_record(path, _COUNTS, "Delete it. An earlier loss then goes unnoticed.") if path.exists() else {}


def _count(holding: _Holding) -> int | None:
    """Returns None for a damaged file, which whatever reads it will explain."""
    with suppress(ValueError, TypeError, sqlite3.DatabaseError):
        return holding.count(holding.path) if holding.path.exists() else 0
    return None


def _lines(path: Path) -> int:
    """A last line that was cut off is no record."""
    return sum(line.rstrip().endswith(b"}") for line in path.read_bytes().splitlines())


def _files(folder: Path) -> int:
    return sum(not path.name.startswith(".") for path in folder.iterdir())


def _replies(path: Path) -> int:
    with closing(sqlite3.connect(path, timeout=60)) as database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'results'").fetchone():
            return 0
        return int(database.execute("SELECT count(*) FROM results").fetchone()[0])


def _entries(path: Path) -> int:
    return len(json.loads(path.read_bytes()))
