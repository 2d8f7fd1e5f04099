"""A release's rows and pictures, as a task shows them."""

import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from PIL import Image, ImageOps

from visual_explica.core.environment import user_cache
from visual_explica.core.errors import InputError
from visual_explica.core.files import digest, sha256, write_atomically
from visual_explica.core.progress import track
from visual_explica.evaluation.fit_tasks import unfit_tasks, why_unfit, worth_asking
from visual_explica.evaluation.tasks import PROMPTS_VERSION, Task, View
from visual_explica.pictures.decoder import UnusableImageError, decode, encode_jpeg
from visual_explica.release.files import MANIFEST, data_files, read_images, read_labels, read_rows
from visual_explica.release.tables import Row, Shown, Table

_SQUARE_PIXELS = 512
_GAP_PIXELS = 16
_JPEG_QUALITY = 92
# Stands in for the hash of a picture that is withheld.
_BLANK = "blank"


def offered_tasks(release: Path, tasks: Sequence[Task]) -> list[Task]:
    """Returns the tasks that the release has items for, unless those all have one answer."""
    rows = rows_by_table(release, tasks)
    return [task for task in tasks if rows[task.table.label] and not why_unfit(task, rows[task.table.label])]


def default_tasks(release: Path, tasks: Sequence[Task]) -> list[Task]:
    """Returns the offered tasks that are not controls."""
    return [task for task in offered_tasks(release, tasks) if not task.is_control]


def tasks_left_out(release: Path, tasks: Sequence[Task]) -> list[str]:
    """Returns why each task is not offered that has items, and would otherwise be run by default."""
    return unfit_tasks(tasks, rows_by_table(release, tasks))


def rows_by_table(release: Path, tasks: Sequence[Task]) -> dict[str, list[Row]]:
    """Returns the rows of the tasks' tables without their pictures, by each table's label."""
    tables = {task.table.label: task.table for task in tasks}
    return {label: read_labels(release, table) if data_files(release, table) else [] for label, table in tables.items()}


def task_rows(release: Path, task: Task, limit: int | None = None) -> list[Row]:
    """Returns the task's rows without their pictures. `limit` is as in `first_items`.

    Raises InputError if the release does not offer the task.
    """
    if not data_files(release, task.table):
        raise InputError(f"{release / MANIFEST} lists no items for the task {task.name}. README.md says which it has.")
    rows = read_labels(release, task.table)
    unfit = why_unfit(task, rows)
    if unfit:
        raise InputError(f"{unfit} Build a release whose items have several answers.")
    return first_items(task, rows, limit)


def rows_to_ask(release: Path, task: Task, limit: int | None = None) -> list[Row]:
    """Returns the rows that a model is asked about: those of the first `limit` items that are worth asking."""
    return first_items(task, worth_asking(task, task_rows(release, task)), limit)


def first_items(task: Task, rows: Sequence[Row], limit: int | None, *, keep: Collection[str] = ()) -> list[Row]:
    """Returns the rows of the first `limit` items, or all rows if there is no limit.

    Items are taken group by group, in a fixed random order of the groups, so that gaps can be measured on a few. Each
    position of the right answer gets the share that it has of all items. Items with a row whose key is in `keep` come
    before all others.
    """
    kept_items = {row["item_id"] for row in rows if row["key"] in keep}
    one_row_per_item = {row["item_id"]: row for row in rows}

    group_of = dict(zip(one_row_per_item, task.table.groups(list(one_row_per_item.values())), strict=True))

    def shuffled(row: Row) -> tuple[bool, str, str, str]:
        item_id = row["item_id"]
        return item_id not in kept_items, digest(group_of[item_id]), digest(row[task.table.unit]), item_id

    by_position = defaultdict(list)
    for row in sorted(one_row_per_item.values(), key=shuffled):
        by_position[task.position(row)].append(row["item_id"])
    turns = []
    for item_ids in by_position.values():
        for rank, item_id in enumerate(item_ids):
            how_far_through = (rank + 0.5) / len(item_ids)
            turns.append((item_id not in kept_items, how_far_through, item_id))
    chosen = {item_id for *_, item_id in sorted(turns)[:limit]}
    return [row for row in rows if row["item_id"] in chosen]


class PictureFiles:
    """Writes the pictures that a task shows to the user's cache, as files that are named for their content."""

    def __init__(self, release: Path) -> None:
        self._release = release
        self._images = read_images(release)

    def write(self, task: Task, rows: Sequence[Row], view: View | None = None) -> dict[str, list[Path]]:
        """Writes the files that are missing, and returns each row's files by its key.

        `view` defaults to the task's own.
        """
        view = view or task.view
        if view is View.HIDDEN:
            return {row["key"]: [] for row in rows}

        if task.showing:
            showing = task.showing(read_labels(self._release, task.table))
        else:
            showing = {row["key"]: task.table.pictures(row) for row in rows}
        hashes_by_key = {row["key"]: list(map(self._hash_of, showing[row["key"]])) for row in rows}
        self.extract(task.table, set(chain.from_iterable(hashes_by_key.values())) - {_BLANK})
        if view is View.SEPARATE:
            return {
                key: [_cached_path(picture_hash) for picture_hash in hashes if picture_hash != _BLANK]
                for key, hashes in hashes_by_key.items()
            }
        not_joined = [hashes for hashes in hashes_by_key.values() if not self._joined_path(hashes, view).exists()]
        for hashes in track(not_joined, "Joining pictures"):
            self._join(hashes, view)
        return {key: [self._joined_path(hashes, view)] for key, hashes in hashes_by_key.items()}

    def _hash_of(self, picture: Shown | None) -> str:
        """Returns the picture's SHA-256. It is empty for one that the release does not list."""
        if picture is None:
            return _BLANK
        image = self._images.get(picture.image_id, {})
        return str(image.get("gray_sha256" if picture.is_gray else "sha256", ""))

    def extract(self, table: Table, hashes: set[str]) -> dict[str, Path]:
        """Copies these pictures from the table into the cache, unless they are there. Returns their files, by hash."""
        paths = {picture_hash: _cached_path(picture_hash) for picture_hash in hashes}
        missing = {picture_hash for picture_hash, path in paths.items() if not path.exists()}
        if not missing:
            return paths
        for path in data_files(self._release, table):
            for row in read_rows(path):
                for data in _picture_bytes(table, row):
                    picture_hash = sha256(data)
                    if picture_hash in missing:
                        write_atomically(_cached_path(picture_hash), data)
                        missing.remove(picture_hash)
                if not missing:
                    return paths
        raise self._damaged_error()

    def _join(self, hashes: Sequence[str], view: View) -> None:
        """Writes two extracted pictures as one file."""
        first, second = (None if name == _BLANK else _cached_path(name).read_bytes() for name in hashes)
        try:
            joined = side_by_side(first, second, is_stacked=view is View.STACKED)
        except UnusableImageError as error:
            raise self._damaged_error() from error
        write_atomically(self._joined_path(hashes, view), joined)

    def _joined_path(self, hashes: Sequence[str], view: View) -> Path:
        return _cached_path(*hashes, view) if view is View.STACKED else _cached_path(*hashes)

    def _damaged_error(self) -> InputError:
        return InputError(f"{self._release} has a damaged picture. `verify` names it.")


def _cached_path(*hashes: str) -> Path:
    """Returns where the cache keeps one picture, or several joined."""
    names = [f"{picture_hash}.jpg" for picture_hash in hashes]
    return user_cache() / "questions" / f"{digest(PROMPTS_VERSION, names)}.jpg"


def cached_picture(data: bytes) -> Path:
    """Returns the cache's file with this picture, which is written unless it is there."""
    path = _cached_path(sha256(data))
    if not path.exists():
        write_atomically(path, data)
    return path


def _picture_bytes(table: Table, row: Row) -> Iterator[bytes]:
    """Yields the bytes of every picture in the row. A cell holds one picture or a list of them."""
    for column in table.picture_columns:
        cell = row[column]
        pictures = cell if isinstance(cell, list) else [cell]
        for picture in pictures:
            yield (picture or {}).get("bytes") or b""


def side_by_side(left: bytes | None, right: bytes | None, *, is_stacked: bool = False) -> bytes:
    """Returns one JPEG of two photos. Each is fitted whole into a square of the same size, on white.

    The square of a photo that is None stays empty. If the two are stacked, the left one is on top.
    """
    step = _SQUARE_PIXELS + _GAP_PIXELS
    x, y = (0, step) if is_stacked else (step, 0)
    canvas = Image.new("RGB", (x + _SQUARE_PIXELS, y + _SQUARE_PIXELS), "white")
    for photo, corner in ((left, (0, 0)), (right, (x, y))):
        if photo is not None:
            canvas.paste(ImageOps.pad(decode(photo), (_SQUARE_PIXELS, _SQUARE_PIXELS), color="white"), corner)
    return encode_jpeg(canvas, _JPEG_QUALITY)


@contextmanager
def exporting(release: Path, folder: Path) -> Iterator[Path]:
    """Yields a temporary folder that holds the release's credits, and renames it to `folder` if the block succeeds."""
    resolved = folder.resolve()
    is_inside_release = resolved.is_relative_to(release.resolve())
    if is_inside_release or (folder.exists() and any(folder.iterdir())):
        raise InputError(f"{folder} must be a new or empty folder outside the release.")
    unfinished = resolved.with_name(f".{resolved.name}.unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    try:
        unfinished.mkdir(parents=True)
        shutil.copyfile(release / "ATTRIBUTION.md", unfinished / "ATTRIBUTION.md")
        yield unfinished
        unfinished.replace(folder)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
