"""Asks whether the labels can be guessed from how the pictures look, by a classifier that knows nothing of events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from visual_explica.release.layout import SIDES, Row

# With fewer, a fold holds too few pairs for its score to mean anything.
MIN_PAIRS = 20
_FOLDS = 5
_RESAMPLES = 2000
_TARGETS = ("relation", "connective", "earlier")


@dataclass(frozen=True)
class Finding:
    """Balanced accuracy, with a 95% interval from resampling pairs."""

    target: str
    accuracy: float
    low: float
    high: float
    chance: float

    @property
    def beats_chance(self) -> bool:
        return self.low > self.chance


def surface_features(image: Row, brightness: float, saturation: float) -> list[float]:
    width, height = image["width"], image["height"]
    return [brightness, saturation, np.log(width * height), np.log(width / height), image["origin"] == "generated"]


def audit_shortcuts(items: Sequence[Row], features: Mapping[str, Sequence[float]]) -> list[Finding]:
    """`features` are by image id. Both orders of a pair stay in one fold, or each would give the other away."""
    pairs = np.unique([str(item["pair_id"]) for item in items], return_inverse=True)[1]
    if len(set(pairs)) < MIN_PAIRS:
        return []
    inputs = np.array(
        [[value for side in SIDES for value in features[item[f"image_{side}_id"]]] for item in items], float
    )
    labels = {target: np.array([item[target] for item in items]) for target in _TARGETS}
    return [
        _assess(target, values, _predict(inputs, values, pairs), pairs)
        for target, values in labels.items()
        if len(set(values)) > 1
    ]


def _predict(inputs: np.ndarray, labels: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    predicted = labels.copy()
    for train, test in GroupKFold(_FOLDS, shuffle=True, random_state=0).split(inputs, groups=pairs):
        if len(set(labels[train])) == 1:
            predicted[test] = labels[train][0]
            continue
        model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000))
        predicted[test] = model.fit(inputs[train], labels[train]).predict(inputs[test])
    return predicted


def _assess(target: str, labels: np.ndarray, predicted: np.ndarray, pairs: np.ndarray) -> Finding:
    classes, count = np.unique(labels), pairs.max() + 1
    totals = np.stack([np.bincount(pairs, labels == each, count) for each in classes], axis=1)
    right = np.stack([np.bincount(pairs, (labels == each) & (predicted == each), count) for each in classes], axis=1)
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    with np.errstate(invalid="ignore"):  # A resample may lack a rare class.
        resampled = np.nanmean((weights @ right) / (weights @ totals), axis=1)
    low, high = np.percentile(resampled, [2.5, 97.5])
    return Finding(target, float(np.mean(right.sum(0) / totals.sum(0))), float(low), float(high), 1 / len(classes))
