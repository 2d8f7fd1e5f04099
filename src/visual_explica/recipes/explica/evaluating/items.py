"""A release's rows and pictures, as the tasks need them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow.parquet as pq

from visual_explica.core.environment import user_cache
from visual_explica.core.files import digest, write_atomically
from visual_explica.evaluation.pictures import side_by_side
from visual_explica.evaluation.questions import PROMPTS_VERSION, Task
from visual_explica.release.layout import SIDES, Row, data_files, read_labels, read_manifest


def task_rows(release: Path, task: Task, limit: int | None = None) -> list[Row]:
    """`limit` counts items. It takes whole pairs, in a fixed random order, so that gaps can be measured on a few."""
    read_manifest(release)
    items = sorted(read_labels(release, "default"), key=lambda row: (digest(row["pair_id"]), row["item_id"]))
    chosen = {row["item_id"] for row in items[:limit]}
    return [row for row in read_labels(release, task.config) if row["item_id"] in chosen]


def picture_files(release: Path, task: Task, rows: Sequence[Row]) -> dict[str, list[Path]]:
    """The files to show for each key. They are kept in the user's cache, and not in memory."""
    if task is Task.CAPTIONED_TEXT_ONLY:
        return {row["key"]: [] for row in rows}
    wanted, folder, files = {row["key"] for row in rows}, user_cache() / "questions", {}
    for row in (row for row in _with_pictures(release, task.config) if row["key"] in wanted):
        pictures = [row[f"image_{side}"] for side in SIDES]
        groups = [[picture] for picture in pictures] if task is Task.SHORTCUT else [pictures]
        files[row["key"]] = [
            folder / f"{digest(PROMPTS_VERSION, [each['path'] for each in group])}.jpg" for group in groups
        ]
        for path, group in zip(files[row["key"]], groups, strict=True):
            if not path.exists():
                data = [each["bytes"] for each in group]
                write_atomically(path, side_by_side(*data) if len(data) > 1 else data[0])
    return files


def _with_pictures(release: Path, config: str) -> Iterator[Row]:
    for path in data_files(release, config):
        for batch in pq.ParquetFile(path).iter_batches(50, columns=["key", "image_a", "image_b"]):
            yield from batch.to_pylist()
