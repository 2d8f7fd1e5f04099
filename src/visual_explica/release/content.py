"""Everything that goes into a release, as a recipe hands it over."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import yaml

from visual_explica.core.files import digest
from visual_explica.core.printed_tables import PrintedTable
from visual_explica.core.settings import ReleaseConfig
from visual_explica.release.allowlist import PICTURE_COLUMNS, VOTE_COLUMNS, only_columns
from visual_explica.release.files import Manifest
from visual_explica.release.tables import Layout, Row, Table
from visual_explica.release.variants import Released, Rendering

Document = Callable[[str, Sequence[Row], Mapping[str, Rendering]], str]
"""Writes a file from the version, the rows of images.parquet, and each picture's rendering by its id."""


@dataclass(frozen=True)
class Card:
    """`tables` are in the text, and get files too. So are the `warnings`, which a build repeats."""

    text: str
    tables: Sequence[PrintedTable]
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Votes:
    """A study's `rows` of votes.parquet, the columns that it adds by table, and their `cells` by each row's key."""

    rows: Sequence[Row] = ()
    columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    cells: Mapping[str, Row] = field(default_factory=dict)

    @property
    def sha256(self) -> str | None:
        return digest(self.rows, self.cells) if self.rows else None


@dataclass(frozen=True)
class ModelCredit:
    role: str
    name: str
    revision: str | None = None


@dataclass(frozen=True)
class Description:
    """The prose of the Croissant file. `sources` are the addresses of the datasets that it derives from."""

    summary: str
    license: str
    uses: str
    limitations: str
    biases: str
    sensitive_information: str
    social_impact: str
    sources: Sequence[str] = ()


@dataclass
class Content:
    """`rows` are by their table's label, without their pictures. `settings` are the build's, fit to be published.

    `license` is that of the texts and the collection. Each picture has its own.

    `card` is also called with no version and no renderings, and that text is part of the release's identity. It then
    leaves out the study, and whatever is slow to work out.

    `parent` is the manifest of the release that it is built on, and `as_released` gives that one's files by image id.
    """

    layout: Layout
    rows: Mapping[str, list[Row]]
    images: list[Row]
    exclusions: list[Row]
    is_partial: bool
    config: ReleaseConfig
    license: str | None
    settings: dict[str, Any]
    models: Sequence[ModelCredit]
    description: Description
    card: Callable[[str, Sequence[Row], Mapping[str, Rendering]], Card]
    gallery: Document
    votes: Votes = field(default_factory=Votes)
    parent: Manifest | None = None
    as_released: Callable[[Sequence[str]], Mapping[str, Released]] = field(default=lambda _: {})

    def __post_init__(self) -> None:
        """Drops every cell that the allowlist does not have."""
        layout = self.layout
        self.rows = {table.label: only_columns(self.rows[table.label], table.columns) for table in layout.tables}
        self.images = only_columns(self.images, {*PICTURE_COLUMNS, *layout.image_columns})
        self.exclusions = only_columns(self.exclusions, layout.exclusion_columns)
        self.votes = replace(self.votes, rows=only_columns(self.votes.rows, VOTE_COLUMNS))

    @property
    def is_draft(self) -> bool:
        return any(image["selected_by"] == "model" for image in self.images)

    @property
    def tables(self) -> list[Table]:
        """Those that get files, with the study's columns."""
        tables = (table for table in self.layout.tables if self.rows[table.label])
        return [replace(each, columns={**each.columns, **self.votes.columns.get(each.label, {})}) for each in tables]

    def rows_with_votes(self, table: Table) -> list[Row]:
        blank = dict.fromkeys(self.votes.columns.get(table.label, ()))
        return [row | blank | self.votes.cells.get(row["key"], {}) if blank else row for row in self.rows[table.label]]

    @property
    def items(self) -> list[Row]:
        return [row for table in self.layout.item_tables for row in self.rows[table.label]]


def front_matter(
    name: str, license: Mapping[str, str], tags: Sequence[str], tables: Sequence[Table], language: str = "en"
) -> str:
    """The YAML at the top of a card, by which Hugging Face finds the data. `license` is from `header_license`."""
    fields = {
        "pretty_name": name,
        **license,
        "language": [language],
        "task_categories": ["visual-question-answering"],
        "tags": list(tags),
        # The first config picks the loader for all, so the tar shards stay out of this list.
        "configs": [
            {
                "config_name": config,
                "data_files": [{"split": t.split, "path": f"{t.prefix}*.parquet"} for t in tables if t.name == config],
            }
            for config in dict.fromkeys(table.name for table in tables)
        ],
    }
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True)
