"""Pages that are one file each, and need no server and no network."""

import base64
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from jinja2 import Template

from visual_explica.core.reasons import explain
from visual_explica.core.templates import templates
from visual_explica.pictures.decoder import UnusableImageError
from visual_explica.pictures.store import ImageFiles
from visual_explica.workspace.folder import Workspace


def render_page(package: str, template: str, **context: object) -> str:
    """`template` is among the package's own, and may extend and import those that are here."""
    return page_template(package, template).render(context)


def page_template(package: str, name: str) -> Template:
    environment = templates(package, "visual_explica.report")
    environment.filters["explain"] = explain
    return environment.get_template(name)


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


class Previews:
    """`make` gives a picture's address in the report, or None if it is not to be shown.

    Label Studio serves the folder of previews to everyone, so a `reported` picture goes into the page itself. If the
    page `is_served`, a preview is written only when a browser asks for it.
    """

    def __init__(
        self, workspace: Workspace, banned: Collection[str], reported: Collection[str], *, is_served: bool
    ) -> None:
        self._files = ImageFiles(workspace.images)
        self._folder = self._files.previews.relative_to(workspace.root).as_posix()
        self._banned = banned
        self._reported = reported
        self._is_served = is_served
        self.make = cache(self._make)

    def _make(self, image_id: str | None) -> str | None:
        if not image_id or image_id in self._banned or image_id in self._reported:
            return None
        if self._is_served:
            return f"{self._folder}/{image_id}.jpg"
        if image_id in self._files:
            with suppress(UnusableImageError):
                return f"{self._folder}/{self._files.make_preview(image_id).name}"
        return None

    def embedded(self, image_id: str) -> str | None:
        if image_id in self._files and image_id not in self._banned:
            with suppress(UnusableImageError):
                return "data:image/jpeg;base64," + base64.b64encode(self._files.shrunk(image_id)).decode()
        return None
