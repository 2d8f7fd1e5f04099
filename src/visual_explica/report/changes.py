"""What builds have changed, by comparing a line of text for each thing with the last build's."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from visual_explica.core.files import read_record, write_if_changed
from visual_explica.workspace.folder import Workspace

# Under `serve`, each click starts a build. Changes that follow one another within this time are one piece of work.
_TOGETHER_SECONDS = 60


@dataclass(frozen=True)
class Change:
    name: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Changes:
    """`latest` are those of the last build that made any, and of the builds that led up to it. The newest come first.

    They are `is_fresh` if this build made some, and `at` is when the last was made. `is_unfinished` says that another
    report is to follow at once, as when decisions were logged during the build.
    """

    states: Mapping[str, str]
    latest: Sequence[Change] = ()
    is_fresh: bool = False
    at: float = 0
    is_unfinished: bool = False


_SAVED = TypeAdapter(Changes)


def record_changes(workspace: Workspace, states: Mapping[str, str], *, is_unfinished: bool) -> Changes:
    """Saves the states, and returns the latest changes."""
    path = workspace.changes
    old = read_record(path, _SAVED, "Delete it.") if path.exists() else Changes(states)
    every = (Change(name, old.states.get(name), states.get(name)) for name in {**states, **old.states})
    found = [change for change in every if change.before != change.after]
    if found:
        now = time.time()
        goes_on = (old.is_unfinished and old.is_fresh) or (now - old.at < _TOGETHER_SECONDS and workspace.is_served())
        changes = Changes(states, _joined(old.latest, found) if goes_on else found, True, now, is_unfinished)
    else:
        changes = Changes(states, old.latest, old.is_unfinished and old.is_fresh, old.at, is_unfinished)
    write_if_changed(path, _SAVED.dump_json(changes))
    return changes


def _joined(earlier: Sequence[Change], later: Sequence[Change]) -> list[Change]:
    """Returns each thing's last change."""
    changed_again = {change.name for change in later}
    return [*later, *(change for change in earlier if change.name not in changed_again)]
