"""Statistics with 95% intervals, from resampling whole pairs: the two orders of a pair are not independent."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from visual_explica.core.scores import Figure

Values = npt.NDArray[np.float64]
Mask = npt.NDArray[np.bool_]

_RESAMPLES = 2000


class Resampler:
    """Each statistic is an array: its value on the rows as they are, then on each resample."""

    def __init__(self, pair_ids: Sequence[object]) -> None:
        self._pairs = np.unique([str(pair_id) for pair_id in pair_ids], return_inverse=True)[1]
        self._count = int(self._pairs.max()) + 1
        draws = np.random.default_rng(0).multinomial(self._count, np.full(self._count, 1 / self._count), _RESAMPLES)
        self._weights = np.vstack([np.ones(self._count), draws])

    def total(self, values: Values | Mask) -> Values:
        return np.asarray(self._weights @ np.bincount(self._pairs, values, self._count))

    def mean(self, values: Values | Mask, among: Mask) -> Values:
        return _ratio(self.total(np.where(among, values, 0)), self.total(among))

    def f1(self, predicted: Mask, true: Mask) -> Values:
        return _ratio(2 * self.total(predicted & true), self.total(predicted) + self.total(true))

    def pearson(self, x: Values, y: Values, among: Mask) -> Values:
        def covariance(u: Values, v: Values) -> Values:
            return np.round(self.mean(u * v, among) - self.mean(u, among) * self.mean(v, among), 12)

        return _ratio(covariance(x, y), np.sqrt(covariance(x, x) * covariance(y, y)))


def figure(statistic: Values) -> Figure:
    resampled = statistic[1:][np.isfinite(statistic[1:])]
    if not np.isfinite(statistic[0]) or not len(resampled):
        return Figure(value=None, low=None, high=None)
    low, high = np.percentile(resampled, [2.5, 97.5])
    return Figure(value=float(statistic[0]), low=float(low), high=float(high))


def _ratio(numerator: Values, denominator: Values) -> Values:
    return np.asarray(np.divide(numerator, denominator, out=np.full(len(numerator), np.nan), where=denominator > 0))
