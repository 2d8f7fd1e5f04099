"""Asks whether the labels can be guessed from how the pictures look, by a classifier that knows nothing of events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from visual_explica.core.printed_tables import Cell, Figure, PrintedTable
from visual_explica.core.resampling import bootstrap_weights, percentile_interval, widened_for_few_groups
from visual_explica.release.tables import Row, Table
from visual_explica.release.variants import Rendering

# With fewer, a fold holds too few groups for its score to mean anything.
MIN_GROUPS = 20
# Under balanced accuracy, always giving the commonest label scores the same as guessing.
CHANCE_AND_MAJORITY = "Chance, and the majority baseline"
_FOLDS = 5


@dataclass(frozen=True)
class Finding:
    """Balanced accuracy, with a 95% interval from resampling groups."""

    target: str
    accuracy: float
    low: float
    high: float
    chance: float

    @property
    def beats_chance(self) -> bool:
        return self.low > self.chance


def surface_features(image: Row, rendering: Rendering) -> list[float]:
    area, aspect = np.log(rendering.width * rendering.height), np.log(rendering.width / rendering.height)
    return [rendering.brightness, rendering.saturation, area, aspect, image["origin"] == "generated"]


def audit_shortcuts(
    table: Table, rows: Sequence[Row], targets: Sequence[str], features: Mapping[str, Sequence[float]]
) -> list[Finding]:
    """Tries each column in `targets`, from `features` by image id."""
    inputs = [[x for each in table.pictures(row) for x in features[each.image_id]] for row in rows]
    groups = table.groups(rows)
    return list(filter(None, (audit(target, inputs, [row[target] for row in rows], groups) for target in targets)))


def audit_table(findings: Sequence[tuple[str, Finding]]) -> PrintedTable:
    rows: list[list[Cell]] = [
        [name, Figure(value=each.accuracy, low=each.low, high=each.high), each.chance] for name, each in findings
    ]
    caption = "The shortcut audit: balanced accuracy, with 95% intervals."
    return PrintedTable("audit", caption, ["Predicted", "Balanced accuracy", CHANCE_AND_MAJORITY], rows)


def audit(
    target: str, inputs: Sequence[Sequence[float]], labels: Sequence[object], groups: Sequence[object]
) -> Finding | None:
    """A group stays in one fold, lest it leak. None if there are too few, or all labels are the same."""
    numbers, values = np.unique([str(group) for group in groups], return_inverse=True)[1], np.array(labels)
    if len(set(numbers)) < MIN_GROUPS or len(set(labels)) < 2:
        return None
    return assess(target, values, _predict(np.array(inputs, float), values, numbers), numbers)


def _predict(inputs: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    predicted = labels.copy()
    for train, test in GroupKFold(_FOLDS, shuffle=True, random_state=0).split(inputs, groups=groups):
        if len(set(labels[train])) == 1:
            predicted[test] = labels[train][0]
            continue
        model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000))
        predicted[test] = model.fit(inputs[train], labels[train]).predict(inputs[test])
    return predicted


def assess(target: str, labels: np.ndarray, predicted: np.ndarray, groups: np.ndarray) -> Finding:
    """Returns the predictions' balanced accuracy, with its interval. `groups` number the rows' groups from 0."""
    classes = np.unique(labels)
    count = int(groups.max()) + 1
    totals = np.stack([np.bincount(groups, labels == label, count) for label in classes], axis=1)
    is_right = predicted == labels
    right = np.stack([np.bincount(groups, (labels == label) & is_right, count) for label in classes], axis=1)
    weights = bootstrap_weights(count)
    with np.errstate(invalid="ignore"):  # A resample may lack a rare class.
        accuracies = np.nanmean((weights @ right) / (weights @ totals), axis=1)
    low, high = percentile_interval(widened_for_few_groups(accuracies, totals.sum(axis=1))[1:])
    return Finding(target, float(accuracies[0]), low, high, 1 / len(classes))
