"""What a recipe says of its tables. The writer, `verify`, `diff`, Croissant and `load` work from this alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]

IMAGES = "images.parquet"
EXCLUSIONS = "exclusions.parquet"

# A column's type is Arrow's name for it, or one of these. An id is int64 if all are whole numbers, and else a string.
IMAGE, ID = "image", "id"


@dataclass(frozen=True)
class Shown:
    """One of a row's pictures. `column` holds it in Parquet, and `member` ends its name in a shard."""

    column: str
    member: str
    image_id: str
    is_gray: bool = False


@dataclass(frozen=True)
class Table:
    """What Hugging Face calls a config. Every row has an `item_id`, and a `key` of its own.

    Rows with the same value in the column `group` are not independent. A table that `repeats_items` of another has
    each in several conditions, and adds none.
    """

    name: str
    columns: Mapping[str, str]
    pictures: Callable[[Row], Sequence[Shown]]
    group: str
    repeats_items: bool = False

    @property
    def picture_columns(self) -> list[str]:
        return [name for name, kind in self.columns.items() if kind == IMAGE]


@dataclass(frozen=True)
class Problem:
    file: str
    cause: str


@dataclass(frozen=True)
class Layout:
    """`check_labels` gets each table's rows by name, and the exclusions. `describe` gives an item as a line of text."""

    tables: tuple[Table, ...]
    exclusion_columns: Mapping[str, str]
    check_labels: Callable[[Mapping[str, list[Row]], list[Row]], Iterator[Problem]]
    describe: Callable[[Row], str]

    @property
    def item_tables(self) -> list[Table]:
        return [table for table in self.tables if not table.repeats_items]
