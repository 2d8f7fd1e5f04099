"""Asks what a picture's category, its lack of color, and its low-level features each give away."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from statistics import median

import numpy as np

from visual_explica.recipes.chronology.items.records import Kind
from visual_explica.release.audit import Finding, audit, surface_features
from visual_explica.release.tables import Row
from visual_explica.release.variants import Rendering

QUESTIONS = {
    Kind.ERA: "the era",
    Kind.SORT: "which of two in an item is older",
    Kind.EARLIER: "which is earlier, in color",
    Kind.YEAR: "whether the year is after the median",
    Kind.EVENT: "whether a picture is the event's",
}

_Features = Mapping[str, np.ndarray]
_Example = tuple[np.ndarray, object, str]
"""A classifier's input, the label, and the item."""


def audit_tasks(
    rows: Mapping[str, Sequence[Row]], images: Sequence[Row], renderings: Mapping[str, Rendering]
) -> dict[Kind, dict[str, Finding]]:
    """By task and clue, for the test split. A task with too few items is left out."""
    categories = sorted({image["category"] for image in images})
    clues: dict[str, Callable[[Row], list[float]]] = {
        "category": lambda image: [image["category"] == each for each in categories],
        "monochrome": lambda image: [image["monochrome"]],
        "low-level features": lambda image: surface_features(image, renderings[image["image_id"]]),
    }
    findings: dict[Kind, dict[str, Finding]] = {}
    for clue, measure in clues.items():
        features = {image["image_id"]: np.array(measure(image), float) for image in images}
        for kind in (kind for kind in Kind if rows[kind]):
            inputs, labels, groups = zip(*_examples(kind, rows[kind], features), strict=True)
            if finding := audit(kind, inputs, labels, groups):
                findings.setdefault(kind, {})[clue] = finding
    return findings


def audit_options(rows: Sequence[Row]) -> Finding | None:
    """Whether an era's name tells that it is right, as when it came too late to be offered in the older items."""
    eras = sorted({era for row in rows for era in row["options"]})
    offered = [(era, row) for row in rows for era in row["options"]]
    inputs = [[float(era == each) for each in eras] for era, _ in offered]
    labels, groups = [era == row["answer"] for era, row in offered], [row["item_id"] for _, row in offered]
    return audit(Kind.ERA, inputs, labels, groups) if rows else None


def _examples(kind: Kind, rows: Sequence[Row], features: _Features) -> Iterator[_Example]:
    middle = median(int(row["answer"]) for row in rows) if kind is Kind.YEAR else 0
    for row in (row for row in rows if row.get("condition", "color") == "color"):
        shown, answer, item = (
            dict(enumerate(map(features.__getitem__, row["image_ids"]), 1)),
            row["answer"],
            row["item_id"],
        )
        match kind:
            case Kind.ERA:
                yield shown[1], answer, item
            case Kind.YEAR:
                yield shown[1], int(answer) > middle, item
            case Kind.EARLIER:
                yield shown[1] - shown[2], answer, item
            case Kind.SORT:
                rank = list(map(int, answer.split(","))).index
                yield from ((shown[a] - shown[b], rank(a) < rank(b), item) for a, b in combinations(shown, 2))
            case Kind.EVENT:
                yield from ((each, str(place) == answer, item) for place, each in shown.items())
