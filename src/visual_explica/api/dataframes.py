"""Saves DataFrames as files, so that they are read and checked just as any other table is."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from visual_explica.core.errors import InputError
from visual_explica.core.files import sha256, write_atomically
from visual_explica.core.tables import file_in, text_of

if TYPE_CHECKING:
    import pandas


class SavedFrames:
    """Saves DataFrames in one folder. A file is named for its content, so the same table gives the same file.

    `holds_pictures` says, of an argument and a heading, whether that column gives pictures.
    """

    def __init__(self, folder: Path, holds_pictures: Callable[[str, str], bool] = lambda *_: False) -> None:
        self._holds_pictures = holds_pictures
        self._folder = folder
        self._arguments: dict[Path, str] = {}
        self._made: list[Path] = []

    def save(self, argument: str, table: object) -> Path:
        """Writes the DataFrame that was given for this argument, and returns its file."""
        frame = _as_pandas(argument, table).copy()
        for position, heading in enumerate(frame.columns):
            if self._holds_pictures(argument, str(heading)):
                cells = frame.iloc[:, position].astype(object)
                paths = [self._picture_path(heading, number, cell) for number, cell in enumerate(cells, 1)]
                frame.isetitem(position, paths)
        data = _as_parquet(argument, frame)
        path = self._folder / f"{argument}-{sha256(data)[:12]}.parquet"
        self._arguments[path] = argument
        self._write(path, data)
        return path

    def _picture_path(self, column: str, row_number: int, cell: object) -> str | None:
        """Returns the path of a cell's picture. One that the cell itself holds is saved beside the table.

        A DataFrame has no folder of its own, so the files that it names are found from the current one.
        """
        import pandas

        data = _encoded(cell) if isinstance(cell, Image.Image) else file_in(cell)
        if data:
            name = f"pictures/{sha256(data)}"
            self._write(self._folder / name, data)
            return name
        if isinstance(cell, dict) and "path" in cell:
            cell = cell["path"]
        if isinstance(cell, str | os.PathLike):
            name = os.fspath(cell).strip().replace("\\", "/")
            return str(Path(name).absolute()) if os.path.isfile(name) else os.fspath(cell)  # noqa: PTH113
        if pandas.isna(cell) is True:
            return None
        raise InputError(
            f"Row {row_number} has a {type(cell).__name__} in {column}, which is no picture. "
            "Give a path, a PIL image, or Hugging Face's {bytes, path}."
        )

    def _write(self, path: Path, data: bytes) -> None:
        if not path.exists():
            self._made += [folder for folder in reversed(path.parents) if not folder.exists()]
            self._made.append(path)
            write_atomically(path, data)

    @contextmanager
    def checked(self) -> Iterator[None]:
        """If the block refuses its input, removes the new files, and has the message speak of the DataFrames."""
        try:
            yield
        except InputError as error:
            self._remove_new_files()
            if not self._arguments:
                raise
            message = str(error)
            for path, argument in self._arguments.items():
                message = message.replace(str(path), f"The DataFrame `{argument}`")
            error.args = (message,)
            raise

    def _remove_new_files(self) -> None:
        for path in reversed(self._made):
            if path.is_file():
                path.unlink()
            else:
                with suppress(OSError):  # Something else has been put there meanwhile.
                    path.rmdir()


def _as_pandas(argument: str, table: Any) -> Any:
    """Returns any table that `is_dataframe` takes as one of pandas."""
    import pandas

    if isinstance(table, pandas.DataFrame):
        return table
    if isinstance(table, dict):  # A DatasetDict has a table for each split.
        if len(table) != 1:
            raise InputError(f"`{argument}` has the splits {', '.join(table)}. Give one, as in {argument}['test'].")
        [table] = table.values()
    if hasattr(table, "collect"):  # A LazyFrame.
        table = table.collect()
    if not hasattr(table, "features"):
        return table.to_pandas()
    frame = table.with_format(None).to_pandas()
    for name, feature in table.features.items():
        if hasattr(feature, "int2str"):  # A ClassLabel is stored as its number, with -1 for none.
            frame[name] = frame[name].map(dict(enumerate(feature.names)))
    return frame


def _encoded(image: Image.Image) -> bytes:
    """Returns a PIL image as a PNG, which loses nothing. Its EXIF says which way is up, so that is kept."""
    savable = image if image.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16") else image.convert("RGB")
    file = io.BytesIO()
    savable.save(file, "PNG", exif=image.getexif(), compress_level=1)
    return file.getvalue()


def _as_parquet(argument: str, frame: "pandas.DataFrame") -> bytes:
    """Every cell is written as text, since a column may mix types. An index with a name counts as a column."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    index_columns = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if index_columns:
        frame = frame.reset_index(index_columns)
    names = [str(name) for name in frame.columns]
    repeated = sorted({name for name in names if names.count(name) > 1})
    if repeated:
        raise InputError(f"The DataFrame `{argument}` has several columns named {repeated[0]}. Keep one.")
    if frame.empty:
        raise InputError(f"The DataFrame `{argument}` is empty.")
    cells = frame.astype(object).where(frame.notna(), None)
    columns = {name: [text_of(cell) for cell in column] for name, (_, column) in zip(names, cells.items(), strict=True)}
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()
