"""Statistics with 95% intervals, from resampling whole groups of rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

import numpy as np
import numpy.typing as npt

from visual_explica.core.printed_tables import Figure

Values = npt.NDArray[np.float64]
Mask = npt.NDArray[np.bool_]

# Resampling fewer gives intervals that are far too narrow.
MIN_GROUPS = 10

_RESAMPLES = 2000
# So it does for a share with fewer cases than this on one side, which is then given Wilson's interval at least.
_FEW_CASES = 5
_Z = 1.96


@dataclass(frozen=True)
class Statistic:
    """`values` has its value on the rows, and then on each resample. It rests on `rows` rows in `groups` groups."""

    values: Values
    rows: int
    groups: int
    at_least: tuple[float, ...] = ()

    def __sub__(self, other: "Statistic") -> "Statistic":
        return Statistic(self.values - other.values, self.rows + other.rows, min(self.groups, other.groups))

    @property
    def resampled(self) -> Values:
        """Empty if it can support no interval."""
        finite = self.values[1:][np.isfinite(self.values[1:])]
        return finite if self.groups >= MIN_GROUPS and len(finite) and np.ptp(finite) > 1e-9 else finite[:0]

    def figure(self) -> Figure:
        if not np.isfinite(value := float(self.values[0])):
            return Figure(value=None, n=self.rows)
        if not len(resampled := self.resampled):
            return Figure(value=value, n=self.rows)
        ends = [*np.percentile(resampled, [2.5, 97.5]), *self.at_least]
        return Figure(value=value, low=float(min(ends)), high=float(max(ends)), n=self.rows)


class Resampler:
    """`keys` tell rows apart, since several people may have answered one."""

    def __init__(self, groups: Sequence[object], keys: Sequence[str]) -> None:
        self._groups = np.unique([str(group) for group in groups], return_inverse=True)[1]
        self._keys = np.unique(keys, return_inverse=True)[1]
        self._count = int(self._groups.max()) + 1
        self._weights = _weights(self._count)

    def mean(self, values: Values | Mask, among: Mask) -> Statistic:
        mean = self.over(among, self._means(values, among))
        if values.dtype != bool or not 0 < min(values[among].sum(), among.sum() - values[among].sum()) < _FEW_CASES:
            return mean
        share, n = mean.values[0], mean.groups
        centre, half = share + _Z**2 / (2 * n), _Z * np.sqrt(share * (1 - share) / n + (_Z / (2 * n)) ** 2)
        return replace(mean, at_least=tuple((centre + side * half) / (1 + _Z**2 / n) for side in (-1, 1)))

    def f1(self, predicted: Mask, true: Mask) -> Statistic:
        both = self._total(predicted) + self._total(true)
        return self.over(predicted | true, _ratio(2 * self._total(predicted & true), both))

    def pearson(self, x: Values, y: Values, among: Mask) -> Statistic:
        def covariance(u: Values, v: Values) -> Values:
            return np.round(self._means(u * v, among) - self._means(u, among) * self._means(v, among), 12)

        return self.over(among, _ratio(covariance(x, y), np.sqrt(covariance(x, x) * covariance(y, y))))

    def over(self, among: Mask, values: Values) -> Statistic:
        return Statistic(values, len(set(self._keys[among].tolist())), len(set(self._groups[among].tolist())))

    def _total(self, values: Values | Mask) -> Values:
        return np.asarray(self._weights @ np.bincount(self._groups, values, self._count))

    def _means(self, values: Values | Mask, among: Mask) -> Values:
        return _ratio(self._total(np.where(among, values, 0)), self._total(among))


class SharedPictures(Resampler):
    """For items that overlap, so that no grouping makes them independent.

    It resamples items, and widens the spread of each mean to the variance that counts the covariance of every two items
    that share a picture (Aronow, Samii and Assenova, 2015). It never narrows it.
    """

    def __init__(self, items: Sequence[object], keys: Sequence[str], pictures: Sequence[Sequence[str]]) -> None:
        from scipy.sparse import coo_array

        super().__init__(items, keys)
        numbers = np.unique(list(chain(*pictures)), return_inverse=True)[1]
        holds = coo_array((np.ones(len(numbers)), (np.repeat(self._groups, list(map(len, pictures))), numbers))).tocsr()
        self._overlaps = holds @ holds.T > 0

    def _means(self, values: Values | Mask, among: Mask) -> Values:
        means = super()._means(values, among)
        errors = np.bincount(self._groups, np.where(among, values - means[0], 0), self._count)
        if not (alone := errors @ errors) > 0:
            return means
        # Measuring errors from their own mean hides the share of the variance that overlaps have of all pairs.
        counted = np.bincount(self._groups, among, self._count) > 0
        seen = max(1 - counted @ (self._overlaps @ counted.astype(float)) / counted.sum() ** 2, 1 / counted.sum())
        widening = np.sqrt(max(1, errors @ (self._overlaps @ errors) / alone / seen))
        return np.asarray(np.clip(means[0] + widening * (means - means[0]), values[among].min(), values[among].max()))


@lru_cache(maxsize=4)
def _weights(count: int) -> Values:
    """The same for the same groups, so that two models' statistics on the same rows are paired."""
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    return np.vstack([np.ones(count), draws])


def _ratio(numerator: Values, denominator: Values) -> Values:
    return np.asarray(np.divide(numerator, denominator, out=np.full(len(numerator), np.nan), where=denominator > 0))
