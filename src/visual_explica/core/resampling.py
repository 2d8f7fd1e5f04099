"""Statistics with 95% confidence intervals, from a cluster bootstrap: whole groups of rows are resampled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

import numpy as np
import numpy.typing as npt

from visual_explica.core.printed_tables import Figure

Values = npt.NDArray[np.float64]
Mask = npt.NDArray[np.bool_]

# Resampling fewer groups gives intervals that are far too narrow.
MIN_GROUPS = 10

_RESAMPLES = 2000
# The bootstrap is also too narrow for a share with fewer cases than this on one side. Such a share's interval is
# widened to hold Wilson's, and a share of 0 or 1 gets Wilson's alone.
_FEW_CASES = 5
_Z = 1.96


@lru_cache(maxsize=4)
def bootstrap_weights(group_count: int) -> Values:
    """Returns how often each group is drawn, with one row for each resample. Row 0 is the data itself.

    The draws depend only on the number of groups, so two models' statistics on the same rows are paired.
    """
    chances = np.full(group_count, 1 / group_count)
    draws = np.random.default_rng(0).multinomial(group_count, chances, _RESAMPLES)
    return np.vstack([np.ones(group_count), draws])


def percentile_interval(resampled: Values) -> tuple[float, float]:
    """Returns the range of the middle 95% of the resampled values."""
    low, high = np.percentile(resampled, [2.5, 97.5])
    return float(low), float(high)


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """Returns Wilson's 95% score interval for a share of `count` independent cases."""
    centre = share + _Z**2 / (2 * count)
    half_width = _Z * np.sqrt(share * (1 - share) / count + (_Z / (2 * count)) ** 2)
    scale = 1 + _Z**2 / count
    return max(0.0, (centre - half_width) / scale), min(1.0, (centre + half_width) / scale)


@dataclass(frozen=True)
class Statistic:
    """A statistic of `rows` rows in `groups` groups.

    `values` has its value on the data, and then on each resample. Its interval also holds the values in `at_least`.
    """

    values: Values
    rows: int
    groups: int
    at_least: tuple[float, ...] = ()

    def __sub__(self, other: "Statistic") -> "Statistic":
        return Statistic(self.values - other.values, self.rows + other.rows, min(self.groups, other.groups))

    @property
    def resampled(self) -> Values:
        """Its defined values on the resamples. There are none if they could not support an interval."""
        resampled = self.values[1:]
        finite = resampled[np.isfinite(resampled)]
        varies = len(finite) > 0 and np.ptp(finite) > 1e-9
        return finite if self.groups >= MIN_GROUPS and varies else finite[:0]

    def figure(self) -> Figure:
        """Returns the value, with its interval if it has one."""
        value = float(self.values[0])
        if not np.isfinite(value):
            return Figure(value=None, n=self.rows)
        ends = list(self.at_least)
        if len(self.resampled):
            ends += percentile_interval(self.resampled)
        if not ends:
            return Figure(value=value, n=self.rows)
        return Figure(value=value, low=float(min(ends)), high=float(max(ends)), n=self.rows)


class Resampler:
    """Computes statistics of answers, on the data and on every resample of the answers' `groups`.

    `keys` name the row that each answer is to, since several people may have answered one row. In each method,
    `among` selects the answers to use.
    """

    def __init__(self, groups: Sequence[object], keys: Sequence[str]) -> None:
        self._groups = np.unique([str(group) for group in groups], return_inverse=True)[1]
        self._keys = np.unique(keys, return_inverse=True)[1]
        self._count = int(self._groups.max()) + 1
        self._weights = bootstrap_weights(self._count)

    def mean(self, values: Values | Mask, among: Mask) -> Statistic:
        """Returns the mean, which for true and false values is a share."""
        mean = self.over(among, self._means(values, among))
        if values.dtype != bool:
            return mean
        true_count = values[among].sum()
        rarer_count = min(true_count, among.sum() - true_count)
        if rarer_count >= _FEW_CASES or mean.groups < MIN_GROUPS:
            return mean
        share = float(mean.values[0])
        return replace(mean, at_least=(share, *wilson_interval(share, mean.groups)))

    def f1(self, predicted: Mask, true: Mask) -> Statistic:
        """Returns the F1 score of one class."""
        both = self._total(predicted) + self._total(true)
        return self.over(predicted | true, _ratio(2 * self._total(predicted & true), both))

    def pearson(self, x: Values, y: Values, among: Mask) -> Statistic:
        """Returns Pearson's correlation."""

        def covariance(u: Values, v: Values) -> Values:
            return np.round(self._means(u * v, among) - self._means(u, among) * self._means(v, among), 12)

        return self.over(among, _ratio(covariance(x, y), np.sqrt(covariance(x, x) * covariance(y, y))))

    def over(self, among: Mask, values: Values) -> Statistic:
        """Returns a statistic with these values, which were computed from the answers in `among`."""
        rows = len(set(self._keys[among].tolist()))
        groups = len(set(self._groups[among].tolist()))
        return Statistic(values, rows, groups)

    def _total(self, values: Values | Mask) -> Values:
        return np.asarray(self._weights @ np.bincount(self._groups, values, self._count))

    def _means(self, values: Values | Mask, among: Mask) -> Values:
        return _ratio(self._total(np.where(among, values, 0)), self._total(among))


def widened_for_few_groups(values: Values, sizes: Values) -> Values:
    """Returns a statistic's values with a wider spread, since the bootstrap's is too narrow for few or uneven groups.

    It is that of Student's t (Hesterberg, 2015), for the number of equal groups that would tell as much (Kish, 1965).
    """
    from scipy.stats import t

    count = max(2, sizes.sum() ** 2 / max(1, sizes @ sizes))
    widened = values[0] + t.ppf(0.975, count - 1) / _Z * np.sqrt(count / (count - 1)) * (values - values[0])
    # A value that no resample has reached may be impossible, as a share over 1 is.
    return np.asarray(widened.clip(np.fmin.reduce(values), np.fmax.reduce(values)))


class _UnevenGroups(Resampler):
    """A resampler for groups that may be few, and of very different sizes, as sequences are."""

    def over(self, among: Mask, values: Values) -> Statistic:
        sizes = np.bincount(self._groups, among).astype(float)
        return super().over(among, widened_for_few_groups(values, sizes))


def by_groups(groups: Sequence[object], units: Sequence[object], keys: Sequence[str]) -> Resampler:
    """Returns a resampler for answers whose `units`, such as pairs, lie in these `groups`."""
    return (Resampler if len(set(groups)) == len(set(units)) else _UnevenGroups)(groups, keys)


class SharedPictures(Resampler):
    """A resampler for items that share pictures, so that no grouping makes them independent.

    It resamples items, and widens the spread of each mean to the variance that counts the covariance of every two items
    that share a picture (Aronow, Samii and Assenova, 2015). It never narrows the spread.
    """

    def __init__(self, items: Sequence[object], keys: Sequence[str], pictures: Sequence[Sequence[str]]) -> None:
        from scipy.sparse import coo_array

        super().__init__(items, keys)
        picture_numbers = np.unique(list(chain(*pictures)), return_inverse=True)[1]
        item_numbers = np.repeat(self._groups, list(map(len, pictures)))
        holds = coo_array((np.ones(len(picture_numbers)), (item_numbers, picture_numbers))).tocsr()
        self._overlaps = holds @ holds.T > 0

    def _means(self, values: Values | Mask, among: Mask) -> Values:
        means = super()._means(values, among)
        errors = np.bincount(self._groups, np.where(among, values - means[0], 0), self._count)
        independent_variance = errors @ errors
        if not independent_variance > 0:
            return means
        overlapping_variance = errors @ (self._overlaps @ errors)
        # Errors are measured from their own mean. That hides as large a share of the variance as the overlapping
        # pairs of items have of all pairs.
        counted = np.bincount(self._groups, among, self._count) > 0
        overlapping_share = counted @ (self._overlaps @ counted.astype(float)) / counted.sum() ** 2
        visible_share = max(1 - overlapping_share, 1 / counted.sum())
        widening = np.sqrt(max(1, overlapping_variance / independent_variance / visible_share))
        widened = means[0] + widening * (means - means[0])
        return np.asarray(np.clip(widened, values[among].min(), values[among].max()))


def _ratio(numerator: Values, denominator: Values) -> Values:
    """Divides, with not-a-number where the denominator is 0."""
    return np.asarray(np.divide(numerator, denominator, out=np.full(len(numerator), np.nan), where=denominator > 0))
