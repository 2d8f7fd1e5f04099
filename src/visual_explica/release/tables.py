"""What a recipe says of its tables. The writer, `verify`, `diff`, Croissant and `load` work from this alone."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

Row = dict[str, Any]

IMAGES = "images.parquet"
EXCLUSIONS = "exclusions.parquet"
VOTES = "votes.parquet"

# A column's type is Arrow's name for it, or one of these. An id is int64 if all are whole numbers, and else a string.
IMAGE, IMAGE_LIST, TEXT_LIST, ID = "image", "image list", "text list", "id"
# Rows with the same value in this column come from one photo series or video.
SEQUENCE = "sequence"
TEST, TRAIN = "test", "train"
# The split of a hidden edition that has its answers.
LABELLED = "validation"


@dataclass(frozen=True)
class Shown:
    """One of a row's pictures. `column` holds it in Parquet, at `place` if that is a list.

    `member` ends its name in a shard.
    """

    column: str
    member: str
    image_id: str
    is_gray: bool = False
    place: int | None = None

    def bytes_in(self, row: Row) -> bytes:
        """Empty if the row lacks them."""
        cell = row[self.column] if self.place is None else next(iter((row[self.column] or [])[self.place :]), None)
        return (cell or {}).get("bytes") or b""


@dataclass(frozen=True)
class Table:
    """One split of what Hugging Face calls a config. Every row has an `item_id`, and a `key` of its own.

    Rows with the same value in the column `unit` are forms of one thing, such as a pair. `links` gives what a row may
    share with other units, such as its pictures. A table that `repeats_items` of another has
    each in several conditions, and adds none. One that `is_optional` has no files when it has no rows. `notes` are
    those of its columns that a user has added.
    """

    name: str
    columns: Mapping[str, str]
    pictures: Callable[[Row], Sequence[Shown]]
    unit: str
    repeats_items: bool = False
    is_optional: bool = False
    split: str = TEST
    notes: tuple[str, ...] = ()
    links: Callable[[Row], Iterable[str]] = lambda _: ()

    def groups(self, rows: Sequence[Row]) -> list[Any]:
        """Returns each row's group: the units that are linked, however indirectly, and so are not independent.

        A group goes by one of its sequences, or else by one of its units.
        """
        from scipy.cluster.hierarchy import DisjointSet

        linked = DisjointSet(("unit", row[self.unit]) for row in rows)
        for row in rows:
            for link in self.links(row):
                linked.add(link)
                linked.merge(("unit", row[self.unit]), link)
        names: dict[object, tuple[bool, str, Any]] = {}
        for row in rows:
            name = row.get(SEQUENCE) or row[self.unit]
            root = linked["unit", row[self.unit]]
            candidate = (not row.get(SEQUENCE), str(name), name)
            names[root] = min(names.get(root, candidate), candidate)
        return [names[linked["unit", row[self.unit]]][2] for row in rows]

    @property
    def label(self) -> str:
        """Tells it from the config's other splits, in the names of shards and wherever rows are kept by table."""
        return self.name if self.split == TEST else f"{self.split}-{self.name}"

    @property
    def prefix(self) -> str:
        """Of its Parquet files' paths in the release."""
        return f"data/{self.name}/{self.split}-"

    @property
    def picture_columns(self) -> list[str]:
        return [name for name, kind in self.columns.items() if kind in (IMAGE, IMAGE_LIST)]


@dataclass(frozen=True)
class Problem:
    file: str
    cause: str


@dataclass(frozen=True)
class Layout:
    """`check_labels` gets each table's rows by its label, the exclusions, and the pictures' rows by their ids.

    `describe` gives an item as a line of text. `image_columns` are what the recipe adds to images.parquet.
    `text_credit` gives the credit that the license of a row's own text demands, if any.
    """

    tables: tuple[Table, ...]
    exclusion_columns: Mapping[str, str]
    check_labels: Callable[[Mapping[str, list[Row]], list[Row], Mapping[str, Row]], Iterator[Problem]]
    describe: Callable[[Row], str]
    image_columns: Mapping[str, str] = field(default_factory=dict)
    recipe: str | None = None
    text_credit: Callable[[Row], str | None] = lambda _: None

    def within(self, files: Iterable[str]) -> "Layout":
        """Without the optional tables that a release with these files lacks."""
        held = {each.prefix for name in files for each in self.tables if name.startswith(each.prefix)}
        return replace(self, tables=tuple(each for each in self.tables if each.prefix in held or not each.is_optional))

    @property
    def item_tables(self) -> list[Table]:
        return [table for table in self.tables if not table.repeats_items]
