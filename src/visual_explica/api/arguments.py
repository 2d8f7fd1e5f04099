"""Reads the interface's arguments, and makes the checks that the command line's parser makes for the commands."""

import os
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from visual_explica.core.errors import InputError

if TYPE_CHECKING:
    import datasets
    import pandas
    import polars
    import pyarrow

    Frame: TypeAlias = (
        pandas.DataFrame | polars.DataFrame | polars.LazyFrame | pyarrow.Table | datasets.Dataset | datasets.DatasetDict
    )

PathLike: TypeAlias = str | os.PathLike[str]
Table: TypeAlias = "str | os.PathLike[str] | Frame"

_FRAMES = (
    "pandas.DataFrame",
    "polars.DataFrame",
    "polars.LazyFrame",
    "pyarrow.Table",
    "datasets.Dataset",
    "datasets.DatasetDict",
)


def as_path(name: str, value: object) -> Path:
    """Returns the argument as a path, with any ~ expanded."""
    if not isinstance(value, str | os.PathLike):
        hint = " A build's release_path is None until it has a release." if value is None and name == "release" else ""
        raise InputError(f"{name} must be a path, and is {type(value).__name__}.{hint}")
    return Path(value).expanduser()


def as_list(value: object) -> list[Any]:
    """Returns the values of an option that may be repeated. One value needs no list around it."""
    if value is None:
        return []
    if isinstance(value, str) or is_dataframe(value) or not isinstance(value, Iterable):
        return [value]
    return list(value)


def is_dataframe(value: object) -> bool:
    """Says whether it is a table of pandas, polars, Arrow or `datasets`. None of those is imported for that."""
    return any(f"{kind.__module__.partition('.')[0]}.{kind.__name__}" in _FRAMES for kind in type(value).__mro__)


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raises `InputError` unless the value is one of the choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} cannot be {value!r}. Choose from {', '.join(choices)}.")


def require_count(name: str, value: object) -> None:
    """Raises `InputError` unless the value is None or a whole number from 1 up."""
    if value is not None and (not isinstance(value, Integral) or int(value) < 1):
        raise InputError(f"{name} cannot be {value!r}. Give a whole number from 1 up.")


def require_seconds(name: str, value: object) -> None:
    """Raises `InputError` unless the value is a positive number."""
    if not isinstance(value, Real) or not float(value) > 0:
        raise InputError(f"{name} cannot be {value!r}. Give a positive number of seconds.")
