"""Asks whether embeddings, or where pictures come from, give a label away."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from visual_explica.core.printed_tables import Cell, Figure, PrintedTable
from visual_explica.release.audit import CHANCE_AND_MAJORITY, assess

MIN_PROBED = 10
MIN_FROM_SOURCE = 5
# The chance that a family of checks warns of a release with nothing wrong.
_FALSE_ALARMS = 0.01
_SHUFFLES = 2000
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

    Its scores are linear in the labels, so one matrix gives them for every shuffle of the labels among the groups too.
    That makes `p` exact, where an interval from resampling would overlook what the folds share.
    """
    names, numbers = np.unique([str(group) for group in groups], return_inverse=True)
    classes, truth = np.unique([str(label) for label in labels], return_inverse=True)
    if len(names) < MIN_PROBED or len(classes) < 2:
        return None
    weights, one_hot = _cross_validated_weights(inputs, numbers), np.eye(len(classes))

    def accuracy(these: np.ndarray) -> float:
        right = (weights @ one_hot[these]).argmax(axis=1) == these
        return float(np.mean(np.bincount(these, right) / np.bincount(these)))

    scores, found = weights @ one_hot[truth], accuracy(truth)
    as_good = sum(accuracy(truth[order]) >= found for order in _shuffles(numbers))
    margins = np.bincount(numbers, scores[range(len(truth)), truth]) / np.bincount(numbers)
    finding = assess(name, truth, scores.argmax(axis=1), numbers)
    low, high = (finding.low, finding.high) if finding.low < finding.high else (None, None)
    figure = Figure(value=found, low=low, high=high, n=len(names))
    return Check(
        name, figure, 1 / len(classes), (1 + as_good) / (1 + _SHUFFLES), names[np.argsort(-margins)[:_BLAMED]].tolist()
    )


def _cross_validated_weights(inputs: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """How much each row's label adds to each other's score. Without the mean, a rare label is as likely to win."""
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import GroupKFold

    weights = np.zeros((len(groups), len(groups)))
    for train, test in GroupKFold(_FOLDS, shuffle=True, random_state=0).split(inputs, groups=groups):
        fitted = Ridge().fit(inputs[train].astype(float), np.eye(len(train)))
        weights[np.ix_(test, train)] = fitted.predict(inputs[test]) - 1 / len(train)
    return weights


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
