"""Intervals, paired tests and ranks, all with patients and seeds as the two sources of chance.

`scores` is always an array of (series, seed, patient), with NaN where there is no score. A series is one row's metric.
"""

import warnings
from typing import NamedTuple

import numpy as np
import scipy  # only `special` is used: scipy.stats takes longer to import than a board takes to print

ALPHA = 0.05
APPROXIMATE_UNDER = 30
FEW_PATIENTS = 8
SMALLEST_P, BISECTIONS = 1e-12, 20
# A small sample often lacks the rare failure that decides a mean, so an interval allows for one unseen patient.
UNSEEN_WEIGHT = 1 / 20
UNSEEN_REACH = 10  # times as far from the mean as the furthest patient on that side, within the metric's bounds


class SeedEffect(NamedTuple):
    """For each series, how its mean varies with the choice of seeds."""

    variance: np.ndarray  # all that the seeds' means show
    beyond_patients: np.ndarray  # less what the spread between patients already holds
    freedom: np.ndarray

    def reach(self, variance: np.ndarray, alpha: float | np.ndarray = ALPHA) -> np.ndarray:
        return _student_reach(variance, np.maximum(self.freedom, 1), alpha)


class Differences(NamedTuple):
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p: np.ndarray


def mean_of(values: np.ndarray, axis: int = -1) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # of no values it is NaN
        return np.nanmean(values, axis=axis)


def seed_effect(scores: np.ndarray) -> SeedEffect:
    """From the analysis of variance of seeds crossed with patients. One seed shows none."""
    by_seed, by_patient = mean_of(scores), mean_of(scores, axis=1)
    seeds, patients = _count(by_seed), _count(by_patient)
    shifts = by_seed - mean_of(by_seed)[:, None]
    between = np.nansum(shifts**2, axis=1) / np.maximum(seeds - 1, 1) / np.maximum(seeds, 1)
    residuals = np.nansum((scores - by_patient[:, None] - shifts[..., None]) ** 2, axis=(1, 2))
    noise = residuals / np.maximum((seeds - 1) * (patients - 1) * seeds * patients, 1)
    return SeedEffect(between, np.maximum(between - noise, 0), seeds - 1)


def mean_interval(scores: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """(series, 2): a 95% interval for each mean, within `bounds` of (series, 2).

    Over patients it is Rubin's Bayesian bootstrap, with an unseen patient on each side in turn. Student's interval
    over seeds is added to each side in squares, as Banerjee does for two variances.
    """
    values, seeds = mean_of(scores, axis=1), seed_effect(scores)
    means, patients = mean_of(values), _count(values)
    with np.errstate(all="ignore"):
        # With a handful of patients, even their own spread is unsure.
        least = _student_reach(_variance_of_mean(values), patients - 1) * (patients < FEW_PATIENTS)
        ends = []
        for sign, furthest in ((-1, np.fmin.reduce(values, axis=1)), (1, np.fmax.reduce(values, axis=1))):
            unseen = np.clip(means + UNSEEN_REACH * (furthest - means), *bounds.T)
            reach = _posterior_quantile(values, unseen, 0.5 + sign * (1 - ALPHA) / 2) - means
            ends.append(means + sign * np.hypot(np.maximum(sign * reach, least), seeds.reach(seeds.beyond_patients)))
    return np.column_stack(ends).clip(bounds[:, :1], bounds[:, 1:])


def differences(first: np.ndarray, second: np.ndarray) -> Differences:
    """Of each series of `first` from the same of `second`, paired by patient.

    The interval is Student's over patients and over seeds, added in squares, and no narrower than over seeds alone.
    p is the level at which it would just reach zero, so the two agree. With one seed this is the paired t-test.
    """
    values = (mean_of(first, axis=1) - mean_of(second, axis=1)).round(12)  # so that rounding noise is no difference
    seeds = SeedEffect(*np.add(seed_effect(first), seed_effect(second)))
    means, freedom = mean_of(values), _count(values) - 1
    with np.errstate(all="ignore"):
        variance = _variance_of_mean(values)

        def reach(alpha: float | np.ndarray) -> np.ndarray:
            both = np.hypot(_student_reach(variance, freedom, alpha), seeds.reach(seeds.beyond_patients, alpha))
            return np.maximum(both, seeds.reach(seeds.variance, alpha))

        p_values = np.nan_to_num(2 * scipy.special.stdtr(freedom, -np.abs(means) / np.sqrt(variance)), nan=1.0)
        if seeds.variance.any():
            low, high = np.maximum(p_values, SMALLEST_P), np.ones(len(means))
            for _ in range(BISECTIONS):
                excludes = reach(middle := np.sqrt(low * high)) < np.abs(means)
                low, high = np.where(excludes, low, middle), np.where(excludes, middle, high)
            p_values = np.where(seeds.variance > 0, high, p_values)
        return Differences(means, means - reach(ALPHA), means + reach(ALPHA), p_values)


def holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def every_difference(scores: np.ndarray) -> Differences:
    """Square matrices of each series less each other, with p uncorrected and NaN on the diagonal."""
    first, second = np.triu_indices(len(scores), 1)
    found, square = differences(scores[first], scores[second]), np.full((4, len(scores), len(scores)), np.nan)
    square[:, first, second] = found
    square[:, second, first] = -found.mean, -found.high, -found.low, found.p
    return Differences(*square)


def against(p_values: np.ndarray, reference: int) -> np.ndarray:
    """One line of a square matrix, Holm-adjusted in the family of that series against each other."""
    return np.insert(holm(np.delete(p_values[reference], reference)), reference, np.nan)


def all_pairs(p_values: np.ndarray) -> np.ndarray:
    """A square matrix, Holm-adjusted in the family of all pairs."""
    first, second = np.triu_indices(len(p_values), 1)
    matrix = np.full(p_values.shape, np.nan)
    matrix[first, second] = matrix[second, first] = holm(p_values[first, second])
    return matrix


def rank_interval(verdicts: np.ndarray) -> np.ndarray:
    """(series, 2): the ranks that the tests leave open, from a matrix of 1 for better, -1 for worse and else 0.

    Resampling the ranks would give intervals that are far too narrow where series are close.
    """
    return np.column_stack([1 + (verdicts < 0).sum(axis=1), len(verdicts) - (verdicts > 0).sum(axis=1)])


def _count(values: np.ndarray) -> np.ndarray:
    return np.count_nonzero(~np.isnan(values), axis=-1)


def _variance_of_mean(values: np.ndarray) -> np.ndarray:
    return mean_of((values - mean_of(values)[:, None]) ** 2) / (_count(values) - 1)


def _student_reach(variance: np.ndarray, freedom: np.ndarray, alpha: float | np.ndarray = ALPHA) -> np.ndarray:
    return -scipy.special.stdtrit(freedom, alpha / 2) * np.sqrt(variance)


def _posterior_quantile(values: np.ndarray, unseen: np.ndarray, share: float) -> np.ndarray:
    """Of the mean under Dirichlet weights. Its first three moments are exact, and Pearson's type III has the same."""
    weight = _count(values) + UNSEEN_WEIGHT
    centre = (np.nansum(values, axis=1) + UNSEEN_WEIGHT * unseen) / weight
    second, third = (
        (np.nansum((values - centre[:, None]) ** power, axis=1) + UNSEEN_WEIGHT * (unseen - centre) ** power) / weight
        for power in (2, 3)
    )
    spread = np.sqrt(second / (weight + 1))
    skew = np.nan_to_num(2 * third / ((weight + 1) * (weight + 2)) / spread**3)
    skew = np.copysign(np.maximum(np.abs(skew), 1e-3), skew)
    gamma = scipy.special.gammaincinv(4 / skew**2, np.where(skew > 0, share, 1 - share))
    return centre + spread * (gamma * skew / 2 - 2 / skew)
