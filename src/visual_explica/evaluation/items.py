"""A release's rows and pictures, as a task shows them."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageOps

from visual_explica.core.environment import user_cache
from visual_explica.core.errors import InputError
from visual_explica.core.files import digest, sha256, write_atomically
from visual_explica.evaluation.tasks import PROMPTS_VERSION, Task, View
from visual_explica.pictures.decoder import UnusableImageError, decode, encode_jpeg
from visual_explica.release.files import MANIFEST, data_files, read_labels, read_rows
from visual_explica.release.tables import Row

_CELL = 512
_GAP = 16
_QUALITY = 92


def default_tasks(release: Path, tasks: Sequence[Task]) -> list[Task]:
    """Those that the release has items for, other than the controls. Failing any, all of those."""
    usual = [task for task in tasks if not task.is_control]
    return [task for task in usual if data_files(release, task.table)] or usual


def require_task(release: Path, task: Task) -> None:
    if not data_files(release, task.table):
        raise InputError(f"{release / MANIFEST} lists no items for the task {task.name}. README.md says which it has.")


def task_rows(release: Path, task: Task, limit: int | None = None) -> list[Row]:
    """`limit` counts items. It takes whole groups, in a fixed random order, so that gaps can be measured on a few."""
    require_task(release, task)
    rows = read_labels(release, task.table)
    items = sorted({(digest(row[task.table.group]), row["item_id"]) for row in rows})
    chosen = {item_id for _, item_id in items[:limit]}
    return [row for row in rows if row["item_id"] in chosen]


def write_picture_files(release: Path, task: Task, rows: Sequence[Row]) -> dict[str, list[Path]]:
    """Returns the files to show for each key. They are kept in the user's cache, and not in memory."""
    if task.view is View.HIDDEN:
        return {row["key"]: [] for row in rows}
    wanted, folder, files = {row["key"] for row in rows}, user_cache() / "questions", {}
    for row in (row for path in data_files(release, task.table) for row in read_rows(path) if row["key"] in wanted):
        pictures = [each.bytes_in(row) for each in task.table.pictures(row)]
        groups = [[picture] for picture in pictures] if task.view is View.SEPARATE else [pictures]
        files[row["key"]] = [
            folder / f"{digest(PROMPTS_VERSION, [f'{sha256(data)}.jpg' for data in group])}.jpg" for group in groups
        ]
        for path, group in zip(files[row["key"]], groups, strict=True):
            if not path.exists():
                try:
                    write_atomically(path, side_by_side(*group) if len(group) > 1 else group[0])
                except UnusableImageError as error:
                    raise InputError(f"{release} has a damaged picture, in item {row['item_id']!r}.") from error
    return files


def side_by_side(left: bytes, right: bytes) -> bytes:
    """Each photo is fitted whole into a square of the same size, on white."""
    canvas = Image.new("RGB", (2 * _CELL + _GAP, _CELL), "white")
    for data, x in ((left, 0), (right, _CELL + _GAP)):
        canvas.paste(ImageOps.pad(decode(data), (_CELL, _CELL), color="white"), (x, 0))
    return encode_jpeg(canvas, _QUALITY)
