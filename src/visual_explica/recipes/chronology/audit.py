"""Asks what a picture's category, its lack of color, its low-level features and its source each give away."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from statistics import median
from typing import NamedTuple

import numpy as np

from visual_explica.pictures.records import Vectors
from visual_explica.recipes.chronology.items.records import Kind
from visual_explica.release.audit import Finding, audit, surface_features
from visual_explica.release.probes import Check, decide, probe, share
from visual_explica.release.tables import Row
from visual_explica.release.variants import Rendering

# What a classifier is asked to predict in each task.
QUESTIONS = {
    Kind.ERA: "the era",
    Kind.SORT: "which of two in an item is older",
    Kind.EARLIER: "which is earlier, in color",
    Kind.YEAR: "whether the year is after the median",
    Kind.EVENT: "whether a picture is the event's",
}


class _Example(NamedTuple):
    """A classifier's input, the label that it should give, and the item that both come from."""

    features: np.ndarray
    label: object
    item_id: str


def audit_tasks(
    rows: Mapping[str, Sequence[Row]], images: Sequence[Row], renderings: Mapping[str, Rendering]
) -> dict[Kind, dict[str, Finding]]:
    """Returns how well each clue alone predicts the test split's answers, by task and clue.

    A task with too few items is left out.
    """
    categories = sorted({image["category"] for image in images})
    clues: dict[str, Callable[[Row], list[float]]] = {
        "category": lambda image: _one_hot(image["category"], categories),
        "monochrome": lambda image: [image["monochrome"]],
        "low-level features": lambda image: surface_features(image, renderings[image["image_id"]]),
    }
    findings: dict[Kind, dict[str, Finding]] = {}
    for clue, measure in clues.items():
        features = {image["image_id"]: np.array(measure(image), float) for image in images}
        for kind in Kind:
            if not rows[kind]:
                continue
            inputs, labels, item_ids = zip(*_examples(kind, rows[kind], features), strict=True)
            finding = audit(kind, inputs, labels, item_ids)
            if finding:
                findings.setdefault(kind, {})[clue] = finding
    return findings


def audit_options(rows: Sequence[Row]) -> Finding | None:
    """Returns how well an era's name alone tells that it is the right option, or None if there are too few rows.

    A name can tell that when its era came too late to be offered in the older items.
    """
    if not rows:
        return None
    eras = sorted({era for row in rows for era in row["options"]})
    offered = [(era, row) for row in rows for era in row["options"]]
    inputs = [_one_hot(era, eras) for era, _ in offered]
    labels = [era == row["answer"] for era, row in offered]
    item_ids = [row["item_id"] for _, row in offered]
    return audit(Kind.ERA, inputs, labels, item_ids)


def probe_embeddings(rows: Mapping[str, Sequence[Row]], pictures: Mapping[str, Vectors]) -> list[Check]:
    """Returns how well a linear probe of the pictures' embeddings answers each task.

    Pictures are meant to show their age, so these are baselines, and none warns.
    """
    checks = []
    for kind in Kind:
        if rows[kind]:
            inputs, labels, item_ids = zip(*_examples(kind, rows[kind], pictures), strict=True)
            checks.append(probe(f"{kind}: {QUESTIONS[kind]}", np.array(inputs), labels, item_ids))
    pairs = _in_color(rows[Kind.EARLIER])
    if pairs:
        checks.append(_probe_first_pictures(pairs, pictures))
    return [check for check in checks if check]


def check_sources(rows: Mapping[str, Sequence[Row]], sources: Mapping[str, Sequence[str]]) -> list[Check]:
    """Returns checks of whether a picture's source tells that it is the earlier, or tells its era.

    `sources` has each picture's sources, by image id.
    """
    pairs = _in_color(rows[Kind.EARLIER])
    checks = []
    for source in sorted({source for names in sources.values() for source in names}):
        checks.append(_check_source_is_earlier(source, pairs, sources))
        checks += _check_source_eras(source, rows[Kind.ERA], sources)
    return decide(checks)


def _examples(kind: Kind, rows: Sequence[Row], features: Mapping[str, np.ndarray]) -> Iterator[_Example]:
    """Yields the examples for the task's question in `QUESTIONS`. `features` are by image id."""
    median_year = median(int(row["answer"]) for row in rows) if kind is Kind.YEAR else 0
    for row in _in_color(rows):
        by_place = {place: features[image_id] for place, image_id in enumerate(row["image_ids"], 1)}
        answer = row["answer"]
        item_id = row["item_id"]
        match kind:
            case Kind.ERA:
                yield _Example(by_place[1], answer, item_id)
            case Kind.YEAR:
                yield _Example(by_place[1], int(answer) > median_year, item_id)
            case Kind.EARLIER:
                yield _Example(by_place[1] - by_place[2], answer, item_id)
            case Kind.SORT:
                oldest_first = [int(place) for place in answer.split(",")]
                for one, other in combinations(by_place, 2):
                    is_older = oldest_first.index(one) < oldest_first.index(other)
                    yield _Example(by_place[one] - by_place[other], is_older, item_id)
            case Kind.EVENT:
                for place, vector in by_place.items():
                    yield _Example(vector, str(place) == answer, item_id)


def _probe_first_pictures(pairs: Sequence[Row], pictures: Mapping[str, Vectors]) -> Check | None:
    inputs = np.array([pictures[row["image_ids"][0]] for row in pairs])
    answers = [row["answer"] for row in pairs]
    item_ids = [row["item_id"] for row in pairs]
    return probe("earlier: from its first picture alone", inputs, answers, item_ids)


def _check_source_is_earlier(source: str, pairs: Sequence[Row], sources: Mapping[str, Sequence[str]]) -> Check | None:
    """Checks how often the source's picture is the earlier, in the pairs that have exactly one of its pictures."""
    is_earlier = {}
    for row in pairs:
        is_from_source = [source in sources[image_id] for image_id in row["image_ids"]]
        if sum(is_from_source) == 1:
            is_earlier[row["item_id"]] = is_from_source[int(row["answer"]) - 1]
    return share(f"A picture of {source} is the earlier", is_earlier, 0.5)


def _check_source_eras(source: str, rows: Sequence[Row], sources: Mapping[str, Sequence[str]]) -> list[Check | None]:
    """Checks each era's share of the source's pictures against its share of all the others."""
    own_answers = {row["item_id"]: row["answer"] for row in rows if source in sources[row["image_ids"][0]]}
    other_answers = [row["answer"] for row in rows if row["item_id"] not in own_answers]
    checks = []
    for era in sorted(set(own_answers.values())):
        own_cases = {item_id: answer == era for item_id, answer in own_answers.items()}
        other_cases = [answer == era for answer in other_answers]
        checks.append(share(f"A picture of {source} is from the {era}", own_cases, other_cases))
    return checks


def _in_color(rows: Sequence[Row]) -> list[Row]:
    """Returns the rows in which no picture was made gray. Only those of `earlier` have a condition."""
    return [row for row in rows if row.get("condition", "color") == "color"]


def _one_hot(value: str, values: Sequence[str]) -> list[float]:
    return [float(value == other) for other in values]
