"""Finds a workspace's projects, and gives them their screen, guidelines and list of tasks."""

from typing import Any

from visual_explica.annotation.label_studio.connection import Connection
from visual_explica.annotation.label_studio.forms import Form
from visual_explica.core.files import digest
from visual_explica.workspace.folder import Workspace

_CARD = "Open this and press Label All Tasks. The guidelines and the keys come first."
_TAB = "Tasks"
# Of Label Studio's own columns. The others are empty, or give colleagues' answers away.
_LISTED = ("id", "total_annotations", "cancelled_annotations", "annotators")


def find_project(connection: Connection, workspace: Workspace, role: str) -> int | None:
    """Titles are not unique and ids do not outlast a server, so a project is known by its description."""
    return min(own_projects(connection, workspace, role), default=None)


def own_projects(connection: Connection, workspace: Workspace, role: str = "") -> list[int]:
    """Of one role, or of any."""
    projects = connection.pages("/api/projects/", "results", "count", include="id,description", page_size=100)
    mark = _mark(workspace, role)
    return sorted(each["id"] for each in projects if mark in (each["description"] or ""))


def create_project(connection: Connection, workspace: Workspace, role: str, **settings: Any) -> int:
    title, card = f"{role}: {workspace.root.name}"[:50], _card(workspace, role, "Nothing here is to be answered.")
    settings.setdefault("description", card)
    project: Any = connection.api.projects.create(title=title, **settings)
    return int(project.id)


def form_settings(workspace: Workspace, form: Form[Any, Any], annotators: int) -> dict[str, Any]:
    guidelines = form.render(form.guidelines)
    return {
        # The server rewrites the guidelines, so their hash is what tells whether they are current.
        "label_config": f"<!-- {digest(guidelines)[:8]} -->{form.render(form.screen)}",
        "description": _card(workspace, form.role, _CARD),
        "expert_instruction": guidelines,
        "show_instruction": True,
        "enable_empty_annotation": False,
        "maximum_annotations": annotators,
    }


def update_project(connection: Connection, project_id: int, settings: dict[str, Any]) -> bool:
    """Returns whether anything had to change."""
    compared = [name for name in settings if name != "expert_instruction"]
    current = connection.get(f"/api/projects/{project_id}/", include=",".join(compared))
    if is_stale := any(current[name] != settings[name] for name in compared):
        connection.api.projects.update(project_id, **settings)
    return is_stale


def list_readably(connection: Connection, project_id: int, form: Form[Any, Any]) -> None:
    """Gives the project a tab without the columns that hold JSON. It has no filter, which would bypass the locks."""
    if any(view["data"].get("title") == _TAB for view in connection.get("/api/dm/views/", project=project_id)):
        return
    columns = connection.get("/api/dm/columns/", project=project_id)["columns"]
    names = [f"{each['parent']}.{each['id']}" if each.get("parent") else each["id"] for each in columns]
    shown = {"data", *_LISTED, *(f"data.{name}" for name in form.columns)}
    hidden = [f"tasks:{name}" for name in names if name not in shown]
    tab = {
        "title": _TAB,
        "type": "list",
        "target": "tasks",
        "hiddenColumns": {"explore": hidden, "labeling": hidden},
        "columnsWidth": {f"tasks:data.{name}": 380 for name in form.columns},
    }
    connection.request("POST", "/api/dm/views/", json={"project": project_id, "data": tab}).raise_for_status()


def _card(workspace: Workspace, role: str, text: str) -> str:
    return f"{text} (visual-explica finds it by this mark: {_mark(workspace, role)})"


def _mark(workspace: Workspace, role: str) -> str:
    return f"{role.lower().replace(' ', '-')}-{workspace.workspace_id}"
