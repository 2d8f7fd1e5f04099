"""Scores answers that were produced elsewhere."""

import re
from collections.abc import Sequence
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.tables import read_table
from visual_explica.evaluation.items import task_rows
from visual_explica.evaluation.scores import Scores
from visual_explica.evaluation.tasks import Reply, Task, score_replies
from visual_explica.release.tables import Row

_COLUMNS = {"item_id": (), "answer": ("reply",), "condition": (), "error": ()}
_ITEM_ID = re.compile("[0-9a-f]{16}")


def read_replies(path: Path, task: Task, rows: Sequence[Row]) -> list[Reply]:
    """A row that has a condition is named by item_id and condition, or by its key in place of item_id.

    Any text in the `error` column marks a failed request.
    """
    keys = {(row["item_id"], row.get("condition", "")): row["key"] for row in rows}
    item_ids = {item_id for item_id, _ in keys}
    conditions = [condition for condition in dict.fromkeys(condition for _, condition in keys) if condition]
    replies: list[Reply] = []
    seen: dict[str, int] = {}
    for line in read_table(path, _COLUMNS, ["item_id", "answer"], _ITEM_ID):
        item_id, condition = line["item_id"], line["condition"].casefold() if conditions else ""
        if not item_id:
            raise line.error("item_id is empty.")
        if item_id in item_ids and (item_id, condition) not in keys:
            named = f"{', '.join(conditions[:-1])} or {conditions[-1]}"
            raise line.error(f"a {task.name} answer needs a condition: {named}.")
        key = keys.get((item_id, condition), item_id)
        if seen.setdefault(key, line.number) != line.number and task.target:
            raise line.error(f"{item_id} already has an answer, in row {seen[key]}.")
        replies.append(Reply(key, None if line["error"] else line["answer"]))
    return replies


def score_table(release: Path, answers: Path, task: Task, model: str) -> Scores:
    rows = task_rows(release, task)
    scores = score_replies(task, model, rows, read_replies(answers, task, rows))
    if not scores.answered:
        unknown = f" Its ids, such as {scores.unknown_ids[0]!r}, are not this release's." if scores.unknown_ids else ""
        raise InputError(f"{answers} answers no item of {release}.{unknown}")
    return scores
