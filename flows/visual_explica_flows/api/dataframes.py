"""Saves DataFrames as files, so that they are read and checked just as any other table is."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from visual_explica.core.errors import InputError
from visual_explica.core.files import sha256, write_atomically
from visual_explica.core.tables import text_of

if TYPE_CHECKING:
    import pandas


class SavedFrames:
    """Saves DataFrames in one folder. A file is named for its content, so the same table gives the same file."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._arguments: dict[Path, str] = {}
        self._made: list[Path] = []

    def save(self, argument: str, frame: "pandas.DataFrame") -> Path:
        """Writes the DataFrame that was given for this argument, and returns its file."""
        data = _as_parquet(argument, _with_absolute_paths(frame))
        path = self._folder / f"{argument}-{sha256(data)[:12]}.parquet"
        self._arguments[path] = argument
        if not path.exists():
            self._made += [folder for folder in reversed(path.parents) if not folder.exists()]
            self._made.append(path)
            write_atomically(path, data)
        return path

    @contextmanager
    def checked(self) -> Iterator[None]:
        """If the block refuses its input, removes the new files, and has the message speak of the DataFrames."""
        try:
            yield
        except InputError as error:
            if not self._arguments:
                raise
            self._remove_new_files()
            message = str(error)
            for path, argument in self._arguments.items():
                message = message.replace(str(path), f"The DataFrame `{argument}`")
            raise InputError(message) from None

    def _remove_new_files(self) -> None:
        for path in reversed(self._made):
            if path.is_file():
                path.unlink()
            else:
                with suppress(OSError):  # Something else has been put there meanwhile.
                    path.rmdir()


def _with_absolute_paths(frame: "pandas.DataFrame") -> "pandas.DataFrame":
    """A DataFrame has no folder of its own, so the files in its image_a and image_b are found from the current one."""

    def absolute(cell: object) -> object:
        names_a_file = isinstance(cell, str | Path) and os.path.isfile(cell)  # noqa: PTH113 - prose may be too long a path
        return str(Path(str(cell)).absolute()) if names_a_file else cell

    names = [name for name in ("image_a", "image_b") if list(frame.columns).count(name) == 1]
    return frame.assign(**{name: frame[name].map(absolute) for name in names})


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
