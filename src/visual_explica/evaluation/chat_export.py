"""Writes a release's train split as conversations, in the form that TRL's trainers read."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from visual_explica.core.errors import InputError
from visual_explica.evaluation.items import exporting
from visual_explica.evaluation.tasks import Task
from visual_explica.release.files import arrow_schema, data_files, read_labels, read_rows, with_features
from visual_explica.release.tables import IMAGE_LIST, TRAIN, Row, Table

_PART = pa.struct([("type", pa.string()), ("text", pa.string())])
_MESSAGES = pa.list_(pa.struct([("role", pa.string()), ("content", pa.list_(_PART))]))
_ROWS_PER_GROUP = 50


def export_chats(release: Path, folder: Path, tasks: Sequence[Task]) -> dict[str, int]:
    """Writes a Parquet file of conversations for each task that has right answers and a train split.

    The questions are those that `evaluate` asks. Returns the number of conversations by task name.
    """
    trainable = [task for task in tasks if task.target and data_files(release, _train_table(task))]
    if not trainable:
        raise InputError(
            f"{release} has no train split for that, and training on the test split would void its scores. "
            "Build one with --set items.train_share=0.5."
        )
    counts = {}
    with exporting(release, folder) as unfinished:
        (unfinished / "data").mkdir()
        for task in trainable:
            counts[task.name] = len(read_labels(release, _train_table(task)))  # This checks the files' hashes too.
            _write_chats(unfinished / "data" / f"train-{task.name}.parquet", _read_chats(release, task))
    return counts


def _train_table(task: Task) -> Table:
    return replace(task.table, split=TRAIN)


def _write_chats(path: Path, chats: Iterator[Row]) -> None:
    columns = arrow_schema({"item_id": "string", "task": "string", "images": IMAGE_LIST}, pa.string())
    schema = with_features(columns.append(pa.field("messages", _MESSAGES)))
    with pq.ParquetWriter(path, schema) as writer:
        while row_group := list(islice(chats, _ROWS_PER_GROUP)):
            writer.write_table(pa.Table.from_pylist(row_group, schema))


def _read_chats(release: Path, task: Task) -> Iterator[Row]:
    for path in data_files(release, _train_table(task)):
        for row in read_rows(path):
            yield _chat(task, row)


def _chat(task: Task, row: Row) -> Row:
    """Returns a conversation in which the user asks the row's question and the assistant gives the right answer."""
    images = [{"bytes": picture.bytes_in(row), "path": None} for picture in task.table.pictures(row)]
    question = [{"type": "image"} for _ in images]
    question.append({"type": "text", "text": task.ask(row, False).prompt})
    target = task.target(row) if task.target else ""
    answer = [{"type": "text", "text": f"Answer: {target}"}]
    messages = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    return {"item_id": row["item_id"], "task": task.name, "images": images, "messages": messages}
