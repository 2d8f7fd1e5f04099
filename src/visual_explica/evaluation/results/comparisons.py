"""Paired differences between models, and how large one has to be for this release to show it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from scipy import stats

from visual_explica.core.printed_tables import Figure
from visual_explica.core.resampling import MIN_GROUPS, Statistic
from visual_explica.evaluation.results.folder import ScoredRun
from visual_explica.evaluation.scores import Measures
from visual_explica.evaluation.scoring import scored
from visual_explica.evaluation.tasks import Task
from visual_explica.release.tables import Row

_LEVEL, _POWER = 0.05, 0.8
_FEW_DIFFERING = 10
# By whether a reply that is out of format has a value for it.
_COMPARED = {"accuracy": True, "kendall_tau": True, "mae": False, "pearson": False}


@dataclass(frozen=True)
class Comparison:
    """`difference` is the first's figure minus the second's. Its interval, `p` and `detectable` are all corrected."""

    figure: str
    first: str
    second: str
    difference: Figure
    p: float | None = None
    detectable: float | None = None


def compare_models(task: Task, entries: Sequence[ScoredRun]) -> list[Comparison]:
    """Every two, on the rows that both answered. Bonferroni's correction counts all comparisons of the task."""
    rivals = [each for each in entries if each.readings and each.scores.kind != "baseline"]

    @cache
    def measured(number: int, repeats: frozenset[tuple[str, int]]) -> Measures:
        times = dict(repeats)
        answers = scored(rivals[number].readings)
        return task.measure([each for each in answers for _ in range(times.get(each[0]["key"], 0))])

    def against(one: int, other: int, keys: frozenset[str]) -> Measures:
        """Each answer meets each of the other's, so that a row with more raters weighs the same on both sides."""
        counts = Counter(row["key"] for row, _ in scored(rivals[other].readings))
        return measured(one, frozenset((key, counts[key] if task.target else 1) for key in keys))

    def paired() -> Iterator[tuple[str, int, int, Statistic]]:
        for name, counts_unread in _COMPARED.items():
            keys = [
                frozenset(e.row["key"] for e in each.readings if e.answer or (counts_unread and e.is_scored))
                for each in rivals
            ]
            having = [number for number, each in enumerate(rivals) if _has_value(each, name)]
            for one, other in combinations(having, 2):
                if both := keys[one] & keys[other]:
                    first, second = (against(*two, both).statistic(name) for two in ((one, other), (other, one)))
                    yield name, one, other, Statistic(first.values - second.values, first.rows, first.groups)

    found = [each for each in paired() if np.isfinite(each[3].values[0])]
    names = [each.scores.model for each in rivals]
    return [_assess(name, names[one], names[other], difference, len(found)) for name, one, other, difference in found]


def _has_value(entry: ScoredRun, figure: str) -> bool:
    """People's ratings have none where they are themselves what models are compared with."""
    return figure in entry.scores.figures and entry.scores.figures[figure].value is not None


def _assess(figure: str, first: str, second: str, difference: Statistic, comparisons: int) -> Comparison:
    """The resamples give the standard error. They are too few for the far percentiles that a correction needs."""
    value, groups = float(difference.values[0]), difference.groups
    if not len(resampled := difference.resampled):
        is_unanimous = figure == "accuracy" and groups >= MIN_GROUPS and abs(value) > 1e-9
        by_signs = min(1.0, 2 * 0.5**groups * comparisons) if is_unanimous else None
        return Comparison(figure, first, second, Figure(value=value, n=difference.rows), by_signs)
    error, student = float(resampled.std() * np.sqrt(groups / (groups - 1))), stats.t(groups - 1)
    # McNemar's correction for continuity. The square is about the number of groups on which the two differ.
    step = 1 / groups if figure == "accuracy" and (error * groups) ** 2 < _FEW_DIFFERING else 0
    margin = float(student.isf(_LEVEL / 2 / comparisons) * error) + step
    p = min(1.0, float(2 * student.sf((abs(value) - step) / error) * comparisons))
    widest = {"accuracy": 1, "mae": np.inf}.get(figure, 2)
    interval = Figure(
        value=value, low=max(-widest, value - margin), high=min(widest, value + margin), n=difference.rows
    )
    return Comparison(figure, first, second, interval, p, margin + float(student.ppf(_POWER)) * error)


def detectable_difference(task: Task, rows: Sequence[Row]) -> float | None:
    """In accuracy, for one comparison of two unrelated models near 0.5 that get a group's rows right together.

    None if there is no accuracy, or no difference is large enough.
    """
    if not task.target or (groups := task.measure([(row, None) for row in rows]).statistic("accuracy").groups) < 2:
        return None
    difference = float(stats.t(groups - 1).ppf([1 - _LEVEL / 2, _POWER]).sum() * np.sqrt(0.5 / groups))
    return difference if difference < 1 else None
