"""A release's rows and pictures, as a task shows them."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from PIL import Image, ImageOps

from visual_explica.core.environment import user_cache
from visual_explica.core.errors import InputError
from visual_explica.core.files import digest, sha256, write_atomically
from visual_explica.core.progress import track
from visual_explica.evaluation.tasks import PROMPTS_VERSION, Task, View
from visual_explica.pictures.decoder import UnusableImageError, decode, encode_jpeg
from visual_explica.release.files import MANIFEST, data_files, read_images, read_labels, read_rows
from visual_explica.release.tables import Row, Table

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
    require_task(release, task)
    return first_items(task, read_labels(release, task.table), limit)


def first_items(task: Task, rows: Sequence[Row], limit: int | None) -> list[Row]:
    """`limit` counts items. It takes whole groups, in a fixed random order, so that gaps can be measured on a few."""
    items = sorted({(digest(row[task.table.group]), row["item_id"]) for row in rows})
    chosen = {item_id for _, item_id in items[:limit]}
    return [row for row in rows if row["item_id"] in chosen]


class PictureFiles:
    """The files that a task shows. They are named for their content, and kept in the user's cache."""

    def __init__(self, release: Path) -> None:
        self._release = release
        self._images = read_images(release)
        self._folder = user_cache() / "questions"

    def write(self, task: Task, rows: Sequence[Row], view: View | None = None) -> dict[str, list[Path]]:
        """By each row's key. `view` is the task's own unless given."""
        view = view or task.view
        hashes = {row["key"]: [] if view is View.HIDDEN else self._hashes(task, row) for row in rows}
        self._extract(task.table, {each for shown in hashes.values() for each in shown})
        if view is not View.SIDE_BY_SIDE:
            return {key: [self._path(each) for each in shown] for key, shown in hashes.items()}
        for shown in track([each for each in hashes.values() if not self._path(*each).exists()], "Joining pictures"):
            try:
                write_atomically(self._path(*shown), side_by_side(*(self._path(each).read_bytes() for each in shown)))
            except UnusableImageError as error:
                raise self._damaged() from error
        return {key: [self._path(*shown)] for key, shown in hashes.items()}

    def _hashes(self, task: Task, row: Row) -> list[str]:
        shown = task.table.pictures(row)
        return [self._images.get(e.image_id, {}).get("gray_sha256" if e.is_gray else "sha256", "") for e in shown]

    def _extract(self, table: Table, hashes: set[str]) -> None:
        missing = {each for each in hashes if not self._path(each).exists()}
        rows = (row for path in data_files(self._release, table) for row in read_rows(path))
        while missing and (row := next(rows, None)):
            for cell in (row[column] for column in table.picture_columns):
                for data in ((each or {}).get("bytes") or b"" for each in (cell if isinstance(cell, list) else [cell])):
                    if (found := sha256(data)) in missing:
                        write_atomically(self._path(found), data)
                        missing.remove(found)
        if missing:
            raise self._damaged()

    def _path(self, *hashes: str) -> Path:
        return self._folder / f"{digest(PROMPTS_VERSION, [f'{each}.jpg' for each in hashes])}.jpg"

    def _damaged(self) -> InputError:
        return InputError(f"{self._release} has a damaged picture. `verify` names it.")


def side_by_side(left: bytes, right: bytes) -> bytes:
    """Each photo is fitted whole into a square of the same size, on white."""
    canvas = Image.new("RGB", (2 * _CELL + _GAP, _CELL), "white")
    for data, x in ((left, 0), (right, _CELL + _GAP)):
        canvas.paste(ImageOps.pad(decode(data), (_CELL, _CELL), color="white"), (x, 0))
    return encode_jpeg(canvas, _QUALITY)


@contextmanager
def exporting(release: Path, folder: Path) -> Iterator[Path]:
    """Yields a folder with the release's credits, which becomes `folder` once it is whole."""
    if folder.resolve().is_relative_to(release.resolve()) or (folder.exists() and any(folder.iterdir())):
        raise InputError(f"{folder} must be a new or empty folder outside the release.")
    unfinished = folder.resolve().with_name(f".{folder.resolve().name}.unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    try:
        unfinished.mkdir(parents=True)
        shutil.copyfile(release / "ATTRIBUTION.md", unfinished / "ATTRIBUTION.md")
        yield unfinished
        unfinished.replace(folder)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
