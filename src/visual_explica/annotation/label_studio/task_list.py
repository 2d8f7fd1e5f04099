"""Reads a project's tasks from the server, and tells cheaply whether they have new answers."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from pydantic import TypeAdapter

from visual_explica.annotation.label_studio.connection import Connection
from visual_explica.annotation.label_studio.forms import Annotation, SavedDraft, StudioTask
from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Computation

_PAGE_SIZE = 1000
# They go into an address, of which proxies allow 4 KB.
_IDS_AT_ONCE = 250
# Saving or deleting an annotation changes these fields of its task.
_STAMP = ("id", "created_at", "updated_at", "total_annotations", "cancelled_annotations")
_ANNOTATIONS = TypeAdapter(dict[str, list[Annotation]])
_KNOWN_ANNOTATIONS = Computation("annotations", version=1, settings=None)


def list_tasks(connection: Connection, project_id: int, cache: Cache) -> list[StudioTask]:
    """The server takes 2 ms for each annotation, so only those of tasks that have changed are asked for again."""
    key = _KNOWN_ANNOTATIONS.key(connection.server.url, project_id)
    outline = list(dict.fromkeys([*StudioTask.model_fields, *_STAMP]))
    known = _ANNOTATIONS.validate_json(cache.get(key) or b"{}")
    rows = {row["id"]: row for row in _rows(connection, project_id, [f for f in outline if f != "annotations"])}
    changed = [task_id for task_id, row in rows.items() if _stamp(row) not in known]
    for row in _rows_with_ids(connection, project_id, [*outline, *Annotation.model_fields], changed):
        rows[row["id"]] = row
        known[_stamp(row)] = StudioTask.model_validate(row).annotations
    # A task that is still unknown was deleted between the requests.
    current = {stamp: row for row in rows.values() if (stamp := _stamp(row)) in known}
    if changed:
        cache.put(key, _ANNOTATIONS.dump_json({stamp: known[stamp] for stamp in current}))
    return [StudioTask.model_validate(row | {"annotations": known[stamp]}) for stamp, row in current.items()]


def list_again(
    connection: Connection, project_id: int, listed: Sequence[StudioTask], task_ids: Collection[int]
) -> list[StudioTask]:
    """Returns the `listed` tasks, with these as they are now, and with any that have been made since."""
    fields = [*StudioTask.model_fields, *Annotation.model_fields]
    is_new = task_filter("id", "greater", max((task.id for task in listed), default=0))
    rows = list(
        _rows(connection, project_id, fields, query=json.dumps({"filters": {"conjunction": "and", "items": [is_new]}}))
    )
    rows += _rows_with_ids(connection, project_id, fields, sorted(task_ids))
    return [*(task for task in listed if task.id not in task_ids), *map(StudioTask.model_validate, rows)]


def latest_activity(connection: Connection, project_id: int) -> object:
    """Changes when an answer is given, edited or deleted. None if there is no answer."""
    answered = [task_filter(name, "greater", 0) for name in ("total_annotations", "cancelled_annotations")]
    query = json.dumps({"filters": {"conjunction": "or", "items": answered}, "ordering": ["-tasks:updated_at"]})
    reply = connection.get("/api/tasks/", project=project_id, query=query, include="updated_at", page_size=1)
    return reply if reply["total"] else None


def drafts_on_answers(connection: Connection, project_id: int) -> list[SavedDraft]:
    """Returns the drafts that are saved on answered tasks."""
    wanted = [task_filter("total_annotations", "greater", 0), task_filter("draft_exists", "equal", True)]
    query = json.dumps({"filters": {"conjunction": "and", "items": wanted}})
    rows = _rows(connection, project_id, ["id"], query=query)
    return [draft for row in rows for draft in read_drafts(connection, row["id"])]


def read_drafts(connection: Connection, task_id: int) -> list[SavedDraft]:
    return [SavedDraft.model_validate(each) for each in connection.get(f"/api/tasks/{task_id}/drafts")]


def task_filter(column: str, operator: str, value: int) -> dict[str, object]:
    kind = "Boolean" if isinstance(value, bool) else "Number"
    return {"filter": f"filter:tasks:{column}", "operator": operator, "type": kind, "value": value}


def _rows(connection: Connection, project_id: int, fields: list[str], **query: str) -> Iterator[dict[str, Any]]:
    query |= {"fields": "all", "include": ",".join(fields), "resolve_uri": "0"}
    return connection.pages("/api/tasks/", "tasks", "total", project=project_id, page_size=_PAGE_SIZE, **query)


def _rows_with_ids(
    connection: Connection, project_id: int, fields: list[str], task_ids: Sequence[int]
) -> Iterator[dict[str, Any]]:
    for start in range(0, len(task_ids), _IDS_AT_ONCE):
        only = {"selectedItems": {"all": False, "included": task_ids[start : start + _IDS_AT_ONCE]}}
        yield from _rows(connection, project_id, fields, query=json.dumps(only))


def _stamp(row: dict[str, Any]) -> str:
    return " ".join(str(row[name]) for name in _STAMP)
