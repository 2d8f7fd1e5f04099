"""Paired differences between models, and how large one has to be for this release to detect it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean

import numpy as np
from scipy import stats

from visual_explica.core.printed_tables import Figure
from visual_explica.core.resampling import MIN_GROUPS, Statistic, wilson_interval
from visual_explica.evaluation.results.folder import ScoredRun
from visual_explica.evaluation.scores import Measures
from visual_explica.evaluation.scoring import scored_answers
from visual_explica.evaluation.tasks import Answered, Task
from visual_explica.release.tables import Row

SIGNIFICANCE_LEVEL = 0.05

_POWER = 0.8
# If two runs differ on fewer groups than this, a difference in accuracy gets a continuity correction.
_FEW_DIFFERING_GROUPS = 10


@dataclass(frozen=True)
class _ComparedFigure:
    """A figure on which runs are compared. `counts_out_of_format` says whether a reply with no answer has a value."""

    name: str
    counts_out_of_format: bool
    largest_difference: float


_COMPARED_FIGURES = (
    _ComparedFigure("accuracy", counts_out_of_format=True, largest_difference=1),
    _ComparedFigure("kendall_tau", counts_out_of_format=True, largest_difference=2),
    _ComparedFigure("mae", counts_out_of_format=False, largest_difference=np.inf),
    _ComparedFigure("pearson", counts_out_of_format=False, largest_difference=2),
)


@dataclass(frozen=True)
class Comparison:
    """A comparison is a paired test of two runs on one figure.

    `difference` is the first run's figure minus the second's. `detectable` is the minimum detectable effect at 80%
    power. That, `p` and the difference's confidence interval all have the Bonferroni correction.
    """

    figure: str
    first: str
    second: str
    difference: Figure
    p: float | None = None
    detectable: float | None = None


@dataclass(frozen=True)
class _PairedDifference:
    """The first run's statistic minus the second's, on the same rows and the same bootstrap resamples.

    `continuity` is the continuity correction that a test of it needs.
    """

    figure: _ComparedFigure
    first: str
    second: str
    statistic: Statistic
    continuity: float = 0


def compare_models(task: Task, scored_runs: Sequence[ScoredRun]) -> list[Comparison]:
    """Compares every two runs on the rows that both answered, leaving out the baselines.

    The Bonferroni correction counts all comparisons of the task.
    """
    runs = [run for run in scored_runs if run.parsed_replies and run.scores.kind != "baseline"]
    paired_runs = _PairedRuns(task, runs)
    differences: list[_PairedDifference] = []
    for figure in _COMPARED_FIGURES:
        differences.extend(paired_runs.differences(figure))
    return [_test(difference, comparisons=len(differences)) for difference in differences]


def compare_accuracy(task: Task, first: ScoredRun, second: ScoredRun, comparisons: int) -> Comparison | None:
    """Compares two runs' accuracies, as one of that many comparisons. Returns None if they share no counted row."""
    differences = _PairedRuns(task, [first, second]).differences(_COMPARED_FIGURES[0])
    paired = next(differences, None)
    if paired is None:
        return None
    comparison = _test(paired, comparisons)
    value = float(paired.statistic.values[0])
    if comparison.difference.low is not None or paired.statistic.groups < MIN_GROUPS:
        return comparison
    # Every group has the same difference. Wilson's interval for none of them bounds the share that could have another.
    _, others = wilson_interval(0, paired.statistic.groups)
    ends = {"low": value - others * (1 + value), "high": value + others * (1 - value)}
    return replace(comparison, difference=comparison.difference.model_copy(update=ends))


class _PairedRuns:
    """Measures each run on the rows that it shares with another. A run is referred to by its index in `runs`."""

    def __init__(self, task: Task, runs: Sequence[ScoredRun]) -> None:
        self._task = task
        self._runs = runs
        self._answers = [scored_answers(run.parsed_replies) for run in runs]
        # Most runs share the same rows with every other, so they need measuring only once.
        self._measured: dict[tuple[int, frozenset[tuple[str, int]]], Measures] = {}

    def differences(self, figure: _ComparedFigure) -> Iterator[_PairedDifference]:
        """Yields the difference in the figure for every two runs, wherever it is defined."""
        keys = [_keys_with_value(run, figure) for run in self._runs]
        indices = [index for index, run in enumerate(self._runs) if _has_value(run, figure.name)]
        for first, second in combinations(indices, 2):
            shared_keys = keys[first] & keys[second]
            if not shared_keys:
                continue
            of_first = self._measure(first, shared_keys, against=second).statistic(figure.name)
            of_second = self._measure(second, shared_keys, against=first).statistic(figure.name)
            difference = Statistic(of_first.values - of_second.values, of_first.rows, of_first.groups)
            if np.isfinite(difference.values[0]):
                first_name = self._runs[first].scores.model
                second_name = self._runs[second].scores.model
                continuity = self._continuity(first, second, shared_keys) if figure.name == "accuracy" else 0
                yield _PairedDifference(figure, first_name, second_name, difference, continuity)

    def _continuity(self, first: int, second: int, keys: set[str]) -> float:
        """Returns McNemar's continuity correction for two runs' accuracies, or 0 if they differ on many groups.

        With few such groups, the difference moves by a step as each one changes sides. The correction is half a step.
        """
        of_first = self._accuracy_by_group(first, keys)
        of_second = self._accuracy_by_group(second, keys)
        gaps = [abs(of_first[group] - of_second[group]) for group in of_first]
        differing = [gap for gap in gaps if gap > 1e-9]
        if not 0 < len(differing) < _FEW_DIFFERING_GROUPS:
            return 0
        return fmean(differing) / len(gaps)

    def _accuracy_by_group(self, index: int, keys: set[str]) -> dict[str, float]:
        results = defaultdict(list)
        answers = [(row, answer) for row, answer in self._answers[index] if row["key"] in keys]
        groups = self._task.table.groups([row for row, _ in answers])
        for (row, answer), group in zip(answers, groups, strict=True):
            if self._task.in_headline(row):
                results[group].append(self._task.is_right(row, answer))
        return {group: fmean(group_results) for group, group_results in results.items()}

    def _measure(self, index: int, keys: set[str], *, against: int) -> Measures:
        """Returns one run's measures on the rows with these keys.

        In a task with right answers, each answer is repeated once for each of the other run's answers to its row, so
        that a row with more raters weighs the same on both sides.
        """
        other_counts = Counter(row["key"] for row, _ in self._answers[against])
        repeats = {key: other_counts[key] if self._task.target else 1 for key in keys}
        cache_key = (index, frozenset(repeats.items()))
        if cache_key not in self._measured:
            repeated: list[Answered] = []
            for row, answer in self._answers[index]:
                repeated += [(row, answer)] * repeats.get(row["key"], 0)
            self._measured[cache_key] = self._task.measure(repeated)
        return self._measured[cache_key]


def _keys_with_value(run: ScoredRun, figure: _ComparedFigure) -> set[str]:
    """Returns the keys of the rows for which the run has a reply that counts towards the figure."""
    return {
        parsed.row["key"]
        for parsed in run.parsed_replies
        if parsed.answer or (figure.counts_out_of_format and parsed.is_scored)
    }


def _has_value(run: ScoredRun, figure_name: str) -> bool:
    """Returns whether the run has a value for the figure.

    People's ratings have none where they are themselves what models are compared with.
    """
    figure = run.scores.figures.get(figure_name)
    return figure is not None and figure.value is not None


def _test(paired: _PairedDifference, comparisons: int) -> Comparison:
    """Tests a difference with a paired t-test, corrected for this many comparisons.

    The bootstrap gives only the standard error. Its resamples are too few for the far percentiles that the correction
    needs.
    """
    statistic = paired.statistic
    resampled = statistic.resampled
    if len(resampled) == 0:
        return _test_without_spread(paired, comparisons)

    value = float(statistic.values[0])
    groups = statistic.groups
    standard_error = float(resampled.std() * np.sqrt(groups / (groups - 1)))
    t_distribution = stats.t(groups - 1)

    continuity = paired.continuity
    margin = float(t_distribution.isf(SIGNIFICANCE_LEVEL / 2 / comparisons) * standard_error) + continuity
    uncorrected_p = 2 * t_distribution.sf((abs(value) - continuity) / standard_error)
    largest = paired.figure.largest_difference
    low = max(-largest, value - margin)
    high = min(largest, value + margin)
    return Comparison(
        figure=paired.figure.name,
        first=paired.first,
        second=paired.second,
        difference=Figure(value=value, low=low, high=high, n=statistic.rows),
        p=min(1.0, float(uncorrected_p * comparisons)),
        detectable=margin + float(t_distribution.ppf(_POWER)) * standard_error,
    )


def _test_without_spread(paired: _PairedDifference, comparisons: int) -> Comparison:
    """Handles a difference that has too few groups to resample, or that is the same in every resample.

    It has no confidence interval. If one run is more accurate on every one of enough groups, the sign test gives p.
    """
    statistic = paired.statistic
    value = float(statistic.values[0])
    p = None
    if paired.figure.name == "accuracy" and statistic.groups >= MIN_GROUPS and abs(value) > 1e-9:
        p = min(1.0, 2 * 0.5**statistic.groups * comparisons)
    return Comparison(paired.figure.name, paired.first, paired.second, Figure(value=value, n=statistic.rows), p)


def detectable_difference(task: Task, rows: Sequence[Row]) -> float | None:
    """Returns the minimum detectable difference in accuracy on these rows, at 80% power.

    It assumes a single comparison of two independent models with accuracy near 0.5, each of which gets a group's rows
    all right or all wrong. Returns None if the task has no accuracy, or if no difference is large enough.
    """
    if not task.target:
        return None
    unanswered = [(row, None) for row in rows]
    groups = task.measure(unanswered).statistic("accuracy").groups
    if groups < 2:
        return None
    standard_error = np.sqrt(0.5 / groups)
    t_for_level, t_for_power = stats.t(groups - 1).ppf([1 - SIGNIFICANCE_LEVEL / 2, _POWER])
    difference = float((t_for_level + t_for_power) * standard_error)
    return difference if difference < 1 else None
