"""Asks whether embeddings, or where pictures come from, give a label away."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from visual_explica.core.printed_tables import Cell, Figure, PrintedTable
from visual_explica.core.progress import track
from visual_explica.release.audit import CHANCE_AND_MAJORITY, assess

MIN_PROBED = 10
MIN_FROM_SOURCE = 5
# The chance that a family of checks warns of a release with nothing wrong.
_FALSE_ALARMS = 0.01
_SHUFFLES = 2000
_AT_ONCE = 200
_FOLDS = 5
_BLAMED = 5


@dataclass(frozen=True)
class Check:
    """`expected` is the figure if nothing is wrong. `blamed` are the groups that add most to it, worst first."""

    name: str
    figure: Figure
    expected: float
    p: float | None
    blamed: Sequence[str]
    fires: bool = False


def decide(checks: Sequence[Check | None]) -> list[Check]:
    """Those that could be run. Each fires if it is significant after Bonferroni's correction for them all."""
    run = [each for each in checks if each]
    return [replace(each, fires=each.p is not None and each.p * len(run) < _FALSE_ALARMS) for each in run]


def probes_table(caption: str, checks: Sequence[Check]) -> PrintedTable:
    """The majority baseline has the balanced accuracy of chance, so one column gives both."""
    return PrintedTable("probes", caption, ["Check", "Result", CHANCE_AND_MAJORITY, "p"], _rows(checks))


def sources_table(caption: str, checks: Sequence[Check]) -> PrintedTable:
    """Its figures are no scores of a guess. Each is a share, beside the one that it would be with nothing wrong."""
    return PrintedTable("sources", caption, ["Check", "Result", "Expected", "p"], _rows(checks))


def _rows(checks: Sequence[Check]) -> list[list[Cell]]:
    def shown(p: float | None) -> str:
        return "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"

    return [[check.name, check.figure, check.expected, shown(check.p)] for check in checks]


def probe(name: str, inputs: np.ndarray, labels: Sequence[object], groups: Sequence[object]) -> Check | None:
    """The balanced accuracy of a ridge classifier, with each group kept within one fold. None if they are too few.

    Its scores are linear in the labels, so one fit gives them for every shuffle of the labels among the groups too.
    That makes `p` exact, where an interval from resampling would overlook what the folds share.
    """
    names, numbers = np.unique([str(group) for group in groups], return_inverse=True)
    classes, truth = np.unique([str(label) for label in labels], return_inverse=True)
    if len(names) < MIN_PROBED or len(classes) < 2:
        return None
    ridge = _CrossValidatedRidge(inputs, numbers)
    scores = ridge.scores(truth[:, None])[:, 0]
    [found] = _balanced_accuracies(truth[:, None], scores[:, None])

    as_good = 0
    shuffles = _shuffles(numbers)
    for _ in track(range(_SHUFFLES // _AT_ONCE), "Testing whether pictures give labels away"):
        shuffled = truth[np.stack(list(islice(shuffles, _AT_ONCE)), axis=1)]
        as_good += int((_balanced_accuracies(shuffled, ridge.scores(shuffled)) >= found).sum())
    margins = np.bincount(numbers, scores[range(len(truth)), truth]) / np.bincount(numbers)
    finding = assess(name, truth, scores.argmax(axis=1), numbers)
    low, high = (finding.low, finding.high) if finding.low < finding.high else (None, None)
    figure = Figure(value=float(found), low=low, high=high, n=len(names))
    return Check(
        name, figure, 1 / len(classes), (1 + as_good) / (1 + _SHUFFLES), names[np.argsort(-margins)[:_BLAMED]].tolist()
    )


class _CrossValidatedRidge:
    """Scores each row by a ridge regression on the other folds. Without the mean, a rare label is as likely to win."""

    def __init__(self, inputs: np.ndarray, groups: np.ndarray) -> None:
        from sklearn.model_selection import GroupKFold

        inputs = inputs.astype(float)
        if len(inputs) < inputs.shape[1]:  # Few rows span few dimensions, and a rotation changes no score.
            inputs = np.asarray(np.linalg.qr(inputs.T, mode="r")).T
        self._inputs = inputs
        self._folds = []
        for train, test in GroupKFold(_FOLDS, shuffle=True, random_state=0).split(inputs, groups=groups):
            mean = inputs[train].mean(axis=0)
            centred = inputs[train] - mean
            penalised = centred.T @ centred + np.eye(inputs.shape[1])
            self._folds.append((test, mean, np.linalg.solve(penalised, (inputs[test] - mean).T).T))

    def scores(self, labels: np.ndarray) -> np.ndarray:
        """Takes a column of class numbers for each labelling. Returns the scores by row, labelling and class."""
        one_hot = np.eye(labels.max() + 1)[labels].reshape(len(labels), -1)
        in_fold = [self._inputs[test].T @ one_hot[test] for test, _, _ in self._folds]
        in_all = sum(in_fold)
        scores = np.empty_like(one_hot)
        for (test, mean, weights), own in zip(self._folds, in_fold, strict=True):
            counts = one_hot.sum(axis=0) - one_hot[test].sum(axis=0)
            scores[test] = weights @ (in_all - own - np.outer(mean, counts))
        return np.asarray(scores.reshape(*labels.shape, -1))


def _balanced_accuracies(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Returns one for each labelling."""
    is_right = scores.argmax(axis=2) == labels
    recalls = [(is_right & (labels == each)).sum(axis=0) / (labels == each).sum(axis=0) for each in np.unique(labels)]
    return np.asarray(np.mean(recalls, axis=0))


def _shuffles(groups: np.ndarray) -> Iterator[np.ndarray]:
    """Orders of the rows in which each group has taken the place of one of its size, with its own rows in any order."""
    random, by_size = np.random.default_rng(0), defaultdict(list)
    for group in range(groups.max() + 1):
        rows = np.flatnonzero(groups == group)
        by_size[len(rows)].append(rows)
    blocks = [np.array(each) for each in by_size.values()]
    for _ in range(_SHUFFLES):
        order = np.empty(len(groups), int)
        for block in blocks:
            order[block] = random.permuted(random.permutation(block), axis=1)
        yield order


def share(name: str, cases: Mapping[str, bool], others: Sequence[bool] | float) -> Check | None:
    """Of the groups' `cases` that are true, against that of `others`, or against a rate. None if they are too few."""
    from scipy.stats import binomtest, fisher_exact

    true, count = sum(cases.values()), len(cases)
    if count < MIN_FROM_SOURCE or not others:
        return None
    expected = others if isinstance(others, float) else float(np.mean(others))
    test = binomtest(true, count, expected)
    table = None if isinstance(others, float) else [[true, count - true], [sum(others), len(others) - sum(others)]]
    low, high = test.proportion_ci()
    blamed = [group for group, case in cases.items() if case == (true / count > expected)][:_BLAMED]
    p = float(fisher_exact(table).pvalue if table else test.pvalue)
    return Check(name, Figure(value=true / count, low=low, high=high, n=count), expected, p, blamed)


def most_telling(checks: Sequence[Check], count: int = 10) -> list[Check]:
    """A release may have hundreds of sources. Generated pictures are always shown."""
    ranked = sorted(checks, key=lambda each: ("origin generated" not in each.name, each.p))
    return [each for place, each in enumerate(ranked) if each.fires or place < count]
