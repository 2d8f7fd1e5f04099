"""Asks what a picture's category, its lack of color, its low-level features and its source each give away."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from statistics import median

import numpy as np

from visual_explica.pictures.records import Vectors
from visual_explica.recipes.chronology.items.records import Kind
from visual_explica.release.audit import Finding, audit, surface_features
from visual_explica.release.probes import Check, decide, probe, share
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


def probe_embeddings(rows: Mapping[str, Sequence[Row]], pictures: Mapping[str, Vectors]) -> list[Check]:
    """Pictures are meant to show their age, so these are baselines, and none warns."""
    checks = []
    for kind in (kind for kind in Kind if rows[kind]):
        inputs, labels, groups = zip(*_examples(kind, rows[kind], pictures), strict=True)
        checks.append(probe(f"{kind}: {QUESTIONS[kind]}", np.array(inputs), labels, groups))
    if pairs := [row for row in rows[Kind.EARLIER] if row["condition"] == "color"]:
        first, answers = np.array([pictures[row["image_ids"][0]] for row in pairs]), [row["answer"] for row in pairs]
        checks.append(probe("earlier: from its first picture alone", first, answers, [row["item_id"] for row in pairs]))
    return [each for each in checks if each]


def check_sources(rows: Mapping[str, Sequence[Row]], sources: Mapping[str, Sequence[str]]) -> list[Check]:
    """`sources` are by image id."""
    checks, names = [], sorted({source for each in sources.values() for source in each})
    pairs = [row for row in rows[Kind.EARLIER] if row["condition"] == "color"]
    for source in names:
        held = {row["item_id"]: [source in sources[each] for each in row["image_ids"]] for row in pairs}
        single = (row for row in pairs if sum(held[row["item_id"]]) == 1)
        is_earlier = {row["item_id"]: held[row["item_id"]][int(row["answer"]) - 1] for row in single}
        checks.append(share(f"A picture of {source} is the earlier", is_earlier, 0.5))
        having = {row["item_id"]: row["answer"] for row in rows[Kind.ERA] if source in sources[row["image_ids"][0]]}
        others = [row["answer"] for row in rows[Kind.ERA] if row["item_id"] not in having]
        for era in sorted(set(having.values())):
            cases = {item: answer == era for item, answer in having.items()}
            checks.append(share(f"A picture of {source} is from the {era}", cases, [each == era for each in others]))
    return decide(checks)
