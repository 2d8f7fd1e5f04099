"""Reads answers that were produced elsewhere."""

from collections.abc import Sequence
from pathlib import Path

from visual_explica.core.tables import read_table
from visual_explica.evaluation.questions import Row, Task
from visual_explica.evaluation.replies import Reply

_COLUMNS = {"item_id": (), "answer": ("reply",), "condition": (), "error": ()}


def read_replies(path: Path, task: Task, rows: Sequence[Row]) -> list[Reply]:
    """A shortcut row is named by item_id and condition, or by its key in place of item_id.

    Any text in the `error` column marks a failed request.
    """
    keys = {(row["item_id"], row.get("condition", "")): row["key"] for row in rows}
    item_ids = {item_id for item_id, _ in keys}
    replies: list[Reply] = []
    seen: dict[str, int] = {}
    for line in read_table(path, _COLUMNS, required=["item_id", "answer"]):
        item_id, condition = line["item_id"], line["condition"].casefold() if task is Task.SHORTCUT else ""
        if not item_id:
            raise line.error("item_id is empty.")
        if item_id in item_ids and (item_id, condition) not in keys:
            raise line.error("a shortcut answer needs a condition: color, earlier_gray or later_gray.")
        key = keys.get((item_id, condition), item_id)
        if seen.setdefault(key, line.number) != line.number and task is not Task.ACCEPTABILITY:
            raise line.error(f"{item_id} already has an answer, in row {seen[key]}.")
        replies.append(Reply(key, None if line["error"] else line["answer"]))
    return replies
