"""Decides which of a table's own columns are released. None is, unless the user names it."""

from collections.abc import Iterator, Sequence

from visual_explica.core.errors import InputError
from visual_explica.core.printable import clipped
from visual_explica.core.templates import listed
from visual_explica.recipes.explica.pair_table import PairTable
from visual_explica.recipes.explica.table_cells import PICTURE_COLUMNS, plain_name

# Beside the table's own pictures, these columns are their credits, which images.parquet has.
_CREDITS = ("license", "licence", "license_url", "notice", "author", "source_url", "model", "prompt")
_CREDIT_COLUMNS = {name + side for name in _CREDITS for side in ("", "_a", "_b")}
_HOW_TO_NAME = """--set 'pairs.extra_columns=["NAME", "NAME"]'"""


def released_columns(table: PairTable, setting: Sequence[str] | bool) -> list[str]:
    """Returns the release's names for the columns that `pairs.extra_columns` chooses.

    A parent release's columns are among them, unless the setting is false.
    """
    if isinstance(setting, bool):
        return _filled_columns(table) if setting else []
    named = [_find_column(table, name) for name in setting]
    inherited = table.parent.extra_columns if table.parent else []
    return [*(name for name in inherited if name not in named), *named]


def left_out_notice(table: PairTable, released: Sequence[str]) -> Iterator[str]:
    """Yields a line that names the columns which stay private, if there are any."""
    left_out = [clipped(table.extra_columns[name]) for name in _filled_columns(table) if name not in released]
    if left_out:
        yield f"These columns of your table are not released: {listed(left_out)}. To release some, add {_HOW_TO_NAME}."


def _filled_columns(table: PairTable) -> list[str]:
    """Returns the columns that hold anything, other than the credits of the table's own pictures."""
    items = [item for pair in table.pairs for item in pair.items]
    filled = {name for item in items for name in item.extras}
    if any(column in item.cells for item in items for column in PICTURE_COLUMNS):
        filled -= _CREDIT_COLUMNS
    return [name for name in table.extra_columns if name in filled]


def _find_column(table: PairTable, given: str) -> str:
    """Returns the release's name for a column, which may be given by that name or by its heading."""
    by_heading = {heading: name for name, heading in table.extra_columns.items()}
    by_plain_heading = {plain_name(heading): name for heading, name in reversed(by_heading.items())}
    if given in table.extra_columns:
        return given
    found = by_heading.get(given) or by_plain_heading.get(plain_name(given))
    if not found:
        columns = clipped(", ".join(by_heading), 400) or "none"
        raise InputError(
            f"pairs.extra_columns names {clipped(given)!r}, which is none of the table's own columns. "
            f"Those are: {columns}. Name the ones to release with {_HOW_TO_NAME}."
        )
    return found
