"""What changed between two releases, and the version number that follows from it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from visual_explica.release.files import read_images, read_labels
from visual_explica.release.listing import version_numbers
from visual_explica.release.tables import Layout, Row, Table

FIRST_VERSION = "1.0.0"

_PIXEL_COLUMNS = ("sha256", "gray_sha256")


@dataclass(frozen=True)
class Difference:
    """`changed` has each item as it is now, with the columns that differ. `credits` has those by image id.

    `annotated` items differ only in a study's columns or the user's own, which leaves their questions as they were.
    """

    added: list[Row]
    removed: list[Row]
    changed: list[tuple[Row, list[str]]]
    credits: dict[str, list[str]]
    annotated: list[tuple[Row, list[str]]]

    def next_version(self, version: str) -> str:
        major, minor, patch = version_numbers(version)
        if self.removed or self.changed:
            return f"{major + 1}.0.0"
        return f"{major}.{minor + 1}.0" if self.added else f"{major}.{minor}.{patch + 1}"


def compare(layout: Layout, old: Path, new: Path) -> Difference:
    old_images, new_images = read_images(old), read_images(new)
    before, after = _items(layout, old, old_images), _items(layout, new, new_images)
    differing = [(row, _differing(before[key], row)) for key, row in after.items() if key in before]
    own = {"config", "split", *(name for table in layout.tables for name in table.columns if name not in table.notes)}
    credits = {
        image_id: [column for column in _differing(old_images[image_id], row) if column not in _PIXEL_COLUMNS]
        for image_id, row in new_images.items()
        if image_id in old_images
    }
    return Difference(
        added=[row for key, row in after.items() if key not in before],
        removed=[row for key, row in before.items() if key not in after],
        changed=[(row, columns) for row, columns in differing if own.intersection(columns)],
        annotated=[(row, columns) for row, columns in differing if columns and own.isdisjoint(columns)],
        credits={image_id: columns for image_id, columns in credits.items() if columns},
    )


def _items(layout: Layout, release: Path, images: Mapping[str, Row]) -> dict[str, Row]:
    """The pictures' hashes stand in for their bytes."""

    def hashes(table: Table, row: Row) -> Row:
        found: Row = defaultdict(list)
        for each in table.pictures(row):
            found[each.column] += [images.get(each.image_id, {}).get(name) for name in _PIXEL_COLUMNS]
        return found

    return {
        row["key"]: row | hashes(table, row) | {"config": table.name, "split": table.split}
        for table in layout.item_tables
        for row in read_labels(release, table)
    }


def _differing(before: Row, after: Row) -> list[str]:
    """A column that only one release has is an addition to the format, not a change to an item."""
    return [column for column in after if column in before and before[column] != after[column]]
