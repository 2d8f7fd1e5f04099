"""Warns of a table's columns that look as if they hold dates, and are not read."""

import logging
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import PurePath

from visual_explica.recipes.chronology.dates.reading import read_date
from visual_explica.recipes.chronology.dates.spans import DateError

log = logging.getLogger(__name__)

_DATE_NAME = re.compile(r"(?<!up)(?<!vali)(?<!candi)dat(?:e|ing|um|ier|ation)|year|jahr|jaar|ann[eé]e|fecha|centur|年")
# Numbers in such columns may look like years.
_OTHER_NAME = re.compile(r"id$|number|no\.?$|width|height|depth|size|title|name")


def warn_of_unread_dates(origin: str, unread: Mapping[str, Sequence[str]]) -> None:
    """`unread` has each column that is not read, with some of its cells if those are at hand."""
    names = tuple(name for name, cells in unread.items() if _looks_like_dates(name, cells))
    if names:
        _warn_once(str(PurePath(origin).parent), names)


@lru_cache(maxsize=64)
def _warn_once(place: str, names: tuple[str, ...]) -> None:
    """A table is opened several times in a build, and may be many files."""
    log.warning(
        "These columns of the table in %s look like dates, and are not read: %s. If one has the pictures' dates, name "
        "it with corpus.date_column, corpus.year_from_column or corpus.year_to_column.",
        place,
        ", ".join(map(repr, names)),
    )


def _looks_like_dates(name: str, cells: Sequence[str]) -> bool:
    if _DATE_NAME.search(name.casefold()):
        return True
    filled = [cell for cell in cells if cell]
    if not filled or _OTHER_NAME.search(name.casefold()):
        return False
    return sum(_is_date(cell) for cell in filled) > len(filled) / 2


def _is_date(cell: str) -> bool:
    if cell.isdigit() and len(cell) != 4:
        return False
    try:
        read_date(cell)
    except DateError:
        return False
    return True
