"""Pages that are one file each, and need no server and no network."""

from collections.abc import Collection
from contextlib import suppress

from visual_explica.core.templates import templates
from visual_explica.core.workspace import Workspace
from visual_explica.pictures.decoder import UnusableImageError
from visual_explica.pictures.store import ImageStore


def render_page(package: str, template: str, **context: object) -> str:
    """`template` is among the package's own, and may extend `page.html` and use `bars.html` from here."""
    return templates(package, "visual_explica.report").get_template(template).render(context)


def make_preview(workspace: Workspace, image_id: str, banned: Collection[str]) -> str | None:
    """Returns its address in the report."""
    if image_id in (store := ImageStore(workspace.images)) and image_id not in banned:
        with suppress(UnusableImageError):
            return store.make_preview(image_id).relative_to(workspace.root).as_posix()
    return None
