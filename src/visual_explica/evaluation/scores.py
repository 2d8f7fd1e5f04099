"""How a model did on one task: statistics with 95% intervals, and the records that hold them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

import numpy as np
import numpy.typing as npt
from pydantic import BaseModel

from visual_explica.release.tables import Row

Values = npt.NDArray[np.float64]
Mask = npt.NDArray[np.bool_]

_RESAMPLES = 2000


OUT_OF_FORMAT = "out_of_format"


class Figure(BaseModel):
    """None where it is not defined, as for a label that no item has."""

    value: float | None
    low: float | None
    high: float | None


class Measures(BaseModel):
    """`confusion` counts answers by right answer. `ratings` has people's and the model's by label, scaled to 0-1."""

    accuracy: float | None = None
    figures: dict[str, Figure] = {}
    baselines: dict[str, float] = {}
    counts: dict[str, int] = {}
    confusion: dict[str, dict[str, int]] = {}
    ratings: dict[str, dict[str, list[float]]] = {}


class Scores(Measures):
    """`answered` replies are scored, those `out_of_format` as wrong. `failed` requests are not."""

    task: str
    model: str
    answered: int
    out_of_format: int
    failed: int
    missing_ids: list[str]
    unknown_ids: list[str]


class Resampler:
    """Resamples whole groups of rows. A statistic is an array: its value on the rows, then on each resample."""

    def __init__(self, groups: Sequence[object]) -> None:
        self._groups = np.unique([str(group) for group in groups], return_inverse=True)[1]
        self._count = int(self._groups.max()) + 1
        draws = np.random.default_rng(0).multinomial(self._count, np.full(self._count, 1 / self._count), _RESAMPLES)
        self._weights = np.vstack([np.ones(self._count), draws])

    def total(self, values: Values | Mask) -> Values:
        return np.asarray(self._weights @ np.bincount(self._groups, values, self._count))

    def mean(self, values: Values | Mask, among: Mask) -> Values:
        return _ratio(self.total(np.where(among, values, 0)), self.total(among))

    def f1(self, predicted: Mask, true: Mask) -> Values:
        return _ratio(2 * self.total(predicted & true), self.total(predicted) + self.total(true))

    def pearson(self, x: Values, y: Values, among: Mask) -> Values:
        def covariance(u: Values, v: Values) -> Values:
            return np.round(self.mean(u * v, among) - self.mean(u, among) * self.mean(v, among), 12)

        return _ratio(covariance(x, y), np.sqrt(covariance(x, x) * covariance(y, y)))


class SharedPictures(Resampler):
    """For items that overlap, so that no grouping makes them independent.

    It resamples items, and widens the spread of each mean to the variance that counts the covariance of every two items
    that share a picture (Aronow, Samii and Assenova, 2015). It never narrows it.
    """

    def __init__(self, items: Sequence[object], pictures: Sequence[Sequence[str]]) -> None:
        from scipy.sparse import coo_array

        super().__init__(items)
        numbers = np.unique(list(chain(*pictures)), return_inverse=True)[1]
        holds = coo_array((np.ones(len(numbers)), (np.repeat(self._groups, list(map(len, pictures))), numbers))).tocsr()
        self._overlaps = holds @ holds.T > 0

    def mean(self, values: Values | Mask, among: Mask) -> Values:
        means = super().mean(values, among)
        errors = np.bincount(self._groups, np.where(among, values - means[0], 0), self._count)
        if not (alone := errors @ errors) > 0:
            return means
        # Measuring errors from their own mean hides the share of the variance that overlaps have of all pairs.
        counted = np.bincount(self._groups, among, self._count) > 0
        seen = max(1 - counted @ (self._overlaps @ counted.astype(float)) / counted.sum() ** 2, 1 / counted.sum())
        widening = np.sqrt(max(1, errors @ (self._overlaps @ errors) / alone / seen))
        return np.asarray(np.clip(means[0] + widening * (means - means[0]), values[among].min(), values[among].max()))


class Choices:
    """Answers to questions that have one right option."""

    def __init__(
        self, answers: Sequence[tuple[Row, str | None]], target: Callable[[Row], str], resampler: Resampler
    ) -> None:
        self._rows = [row for row, _ in answers]
        self._given = np.array([answer or OUT_OF_FORMAT for _, answer in answers])
        self._targets = np.array([target(row) for row in self._rows])
        self._resampler = resampler
        self.all = np.ones(len(answers), bool)

    def where(self, column: str, value: object) -> Mask:
        return np.array([row[column] == value for row in self._rows])

    def accuracy(self, among: Mask) -> Values:
        return self._resampler.mean(self._given == self._targets, among)

    def f1(self, option: str) -> Values:
        return self._resampler.f1(self._given == option, self._targets == option)

    def measures(self, options: Sequence[str], headline: Mask, more: Iterable[tuple[str, Values]]) -> Measures:
        """Accuracy and its baselines are over the rows in `headline`."""
        figures = {name: figure(statistic) for name, statistic in (("accuracy", self.accuracy(headline)), *more)}
        targets, confusion = self._targets[headline], Counter(zip(self._targets, self._given, strict=True))
        majority = {"majority": max(Counter(targets).values()) / len(targets)} if len(targets) else {}
        return Measures(
            accuracy=figures["accuracy"].value,
            figures=figures,
            baselines={"chance": 1 / len(options)} | majority,
            counts={"in_headline": len(targets)},
            confusion={
                right: {given: confusion[right, given] for given in (*options, OUT_OF_FORMAT)} for right in options
            },
        )


def figure(statistic: Values) -> Figure:
    resampled = statistic[1:][np.isfinite(statistic[1:])]
    if not np.isfinite(statistic[0]) or not len(resampled):
        return Figure(value=None, low=None, high=None)
    low, high = np.percentile(resampled, [2.5, 97.5])
    return Figure(value=float(statistic[0]), low=float(low), high=float(high))


def _ratio(numerator: Values, denominator: Values) -> Values:
    return np.asarray(np.divide(numerator, denominator, out=np.full(len(numerator), np.nan), where=denominator > 0))
