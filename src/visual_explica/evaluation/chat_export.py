"""Writes a release's train split as conversations, in the form that TRL's trainers read."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from visual_explica.core.errors import InputError
from visual_explica.evaluation.items import exporting
from visual_explica.evaluation.tasks import Task
from visual_explica.release.files import arrow_schema, data_files, read_labels, read_rows, with_features
from visual_explica.release.tables import IMAGE_LIST, TRAIN, Row

_PART = pa.struct([("type", pa.string()), ("text", pa.string())])
_MESSAGES = pa.list_(pa.struct([("role", pa.string()), ("content", pa.list_(_PART))]))
_ROWS_PER_GROUP = 50


def export_chats(release: Path, folder: Path, tasks: Sequence[Task]) -> dict[str, int]:
    """The questions are those that `evaluate` asks. Returns the number of conversations for each task."""
    tables = {task: replace(task.table, split=TRAIN) for task in tasks if task.target}
    if not (tables := {task: table for task, table in tables.items() if data_files(release, table)}):
        raise InputError(
            f"{release} has no train split for that, and training on the test split would void its scores. "
            "Build one with --set items.train_share=0.5."
        )
    columns = arrow_schema({"item_id": "string", "task": "string", "images": IMAGE_LIST}, pa.string())
    schema, counts = with_features(columns.append(pa.field("messages", _MESSAGES))), {}
    with exporting(release, folder) as unfinished:
        (unfinished / "data").mkdir()
        for task, table in tables.items():
            counts[task.name] = len(read_labels(release, table))  # This checks the files' hashes too.
            chats = (_chat(task, row) for path in data_files(release, table) for row in read_rows(path))
            with pq.ParquetWriter(unfinished / "data" / f"train-{task.name}.parquet", schema) as writer:
                while group := list(islice(chats, _ROWS_PER_GROUP)):
                    writer.write_table(pa.Table.from_pylist(group, schema))
    return counts


def _chat(task: Task, row: Row) -> Row:
    images = [{"bytes": each.bytes_in(row), "path": None} for each in task.table.pictures(row)]
    question = [*({"type": "image"} for _ in images), {"type": "text", "text": task.ask(row, False).prompt}]
    answer = [{"type": "text", "text": f"Answer: {task.target(row) if task.target else ''}"}]
    messages = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    return {"item_id": row["item_id"], "task": task.name, "images": images, "messages": messages}
