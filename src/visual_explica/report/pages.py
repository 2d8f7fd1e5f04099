"""Pages that are one file each, and need no server and no network."""

import base64
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from visual_explica.core.files import shown, write_if_changed
from visual_explica.core.reasons import explain
from visual_explica.core.templates import templates
from visual_explica.pictures.decoder import UnusableImageError
from visual_explica.pictures.store import ImageStore
from visual_explica.report.changes import record_changes
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.status import Status

_MAX_CASES = 5


def render_page(package: str, template: str, **context: object) -> str:
    """`template` is among the package's own, and may extend and import those that are here."""
    environment = templates(package, "visual_explica.report")
    environment.filters["explain"] = explain
    return environment.get_template(template).render(context)


@dataclass(frozen=True)
class Remedy:
    """What could win `count` of the things that are not ready. `arguments` follow `command` and the workspace."""

    count: int
    text: str
    command: str | None = None
    arguments: tuple[str, ...] = ()


def pending_remedies(*, waiting: int, needs_lead: int, blocked: int, has_project: bool) -> list[Remedy]:
    """For the waits that every recipe has."""
    return [
        Remedy(waiting, "Wait for the annotators, or invite more.")
        if has_project
        else Remedy(waiting, "Send the tasks to annotators.", "serve", ("--label-studio",)),
        Remedy(needs_lead, "Decide the cases below."),
        Remedy(blocked, "Build again once the drive, the hosts or the services are back.", "build"),
    ]


def most_promising(remedies: Iterable[Remedy]) -> list[Remedy]:
    """Those that could win anything, the best first."""
    return sorted((each for each in remedies if each.count), key=lambda each: -each.count)


def save_report(
    package: str,
    workspace: Workspace,
    status: Status,
    *,
    summaries: Mapping[str, str],
    left_out: Sequence[str],
    **context: object,
) -> None:
    """Writes the report, and then the status, from which an open page learns that the report is up to date.

    `summaries` has a line for each thing, by its name, which tells whether it has changed. `left_out` has a line for
    each row of the corpus that is not indexed and can be named.
    """
    try:
        is_unfinished = status.lacks_decisions(workspace)
        page = render_page(
            package,
            "report.html",
            title=f"Build of {workspace.root.name}",
            workspace=workspace.root,
            built={"workspace": shlex.quote(shown(workspace.root)), "releases": shown(workspace.releases)},
            status=status,
            next_steps=status.next_steps(workspace, _MAX_CASES),
            is_unfinished=is_unfinished,
            changes=record_changes(workspace, summaries, is_unfinished=is_unfinished or status.release_is_coming),
            left_out=left_out,
            **context,
        )
        write_if_changed(workspace.report, page.encode(errors="backslashreplace"))
    finally:
        status.write(workspace.status)


class Previews:
    """`make` gives a picture's address in the report, or None if it is not to be shown.

    Label Studio serves the folder of previews to everyone, so a `withheld` picture goes into the page itself.
    """

    def __init__(self, workspace: Workspace, banned: Collection[str], withheld: Collection[str]) -> None:
        self._store = ImageStore(workspace.images)
        self._folder = self._store.previews.relative_to(workspace.root).as_posix()
        self._banned = banned
        self._withheld = withheld
        self.make = cache(self._make)

    def _make(self, image_id: str) -> str | None:
        if image_id in self._store and image_id not in self._banned and image_id not in self._withheld:
            with suppress(UnusableImageError):
                return f"{self._folder}/{self._store.make_preview(image_id).name}"
        return None

    def embedded(self, image_id: str) -> str | None:
        if image_id in self._store and image_id not in self._banned:
            with suppress(UnusableImageError):
                return "data:image/jpeg;base64," + base64.b64encode(self._store.shrunk(image_id)).decode()
        return None
