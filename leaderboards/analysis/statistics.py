"""Intervals, paired tests and ranks. Each function takes a row for each series and a column for each patient."""

import warnings

import numpy as np
from scipy import stats

ALPHA = 0.05
RESAMPLES = 1999
EXACT_UP_TO = 50
BOOTSTRAP_FROM = 8  # with fewer patients, too many resamples have no spread
APPROXIMATE_UNDER = 30


def resampling_weights(patients: int) -> np.ndarray:
    """(patient, resample) shares. Fixed, so that a figure depends on neither the run nor the other rows."""
    draws = np.random.RandomState(0).randint(patients, size=(RESAMPLES, patients))  # a stream frozen by numpy
    return np.stack([np.bincount(draw, minlength=patients) for draw in draws], axis=1) / patients


def mean_interval(values: np.ndarray) -> np.ndarray:
    """(series, 2): a 95% interval for each mean, from the symmetric studentised bootstrap.

    It allows for the skew of DSC and distances, and is never narrower than Student's t.
    """
    patients = values.shape[1]
    if patients < 2:
        return np.full((len(values), 2), np.nan)
    means = values.mean(axis=1, keepdims=True)
    critical = np.full(len(values), stats.t.ppf(1 - ALPHA / 2, patients - 1))
    if patients >= BOOTSTRAP_FROM:
        weights, centred = resampling_weights(patients), values - means
        shifts = centred @ weights
        variances = centred**2 @ weights - shifts**2
        spread = variances > 1e-10 * centred.var(axis=1, keepdims=True) + 1e-300
        pivots = np.where(spread, np.abs(shifts) * np.sqrt((patients - 1) / np.where(spread, variances, 1)), 0)
        critical = np.maximum(critical, np.quantile(pivots, 1 - ALPHA, axis=1))
    reach = critical * values.std(axis=1, ddof=1) / np.sqrt(patients)
    return means + np.outer(reach, [-1, 1])


def wilcoxon(differences: np.ndarray) -> np.ndarray:
    """Two-sided signed-rank p-values. Models that never differ get 1."""
    differences = differences.round(12)  # so that rounding noise is a tie
    p_values = np.ones(len(differences))
    if (differ := differences.any(axis=1)).any() and differences.shape[1] > 1:
        method = "exact" if differences.shape[1] <= EXACT_UP_TO else "asymptotic"
        with warnings.catch_warnings(action="ignore"):
            p_values[differ] = stats.wilcoxon(differences[differ], axis=1, method=method).pvalue
    return p_values


def holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def against(values: np.ndarray, reference: int) -> np.ndarray:
    """Holm-adjusted p-values in the family of one series against each other; NaN at the reference."""
    others = np.delete(values, reference, axis=0)
    return np.insert(holm(wilcoxon(others - values[reference])), reference, np.nan)


def all_pairs(values: np.ndarray) -> np.ndarray:
    """A symmetric matrix of Holm-adjusted p-values in the family of all pairs; NaN on the diagonal."""
    first, second = np.triu_indices(len(values), 1)
    matrix = np.full((len(values), len(values)), np.nan)
    matrix[first, second] = matrix[second, first] = holm(wilcoxon(values[first] - values[second]))
    return matrix


def favoured(values: np.ndarray) -> np.ndarray:
    """1 where the signed-rank test leans to the row's series, -1 where to the column's.

    One bad failure can put the means in the other order.
    """
    differences = (values[:, None] - values).round(12)
    ranks = stats.rankdata(np.abs(differences), axis=2) - (differences == 0).sum(axis=2, keepdims=True)
    return np.sign((np.sign(differences) * ranks).sum(axis=2))


def can_show_a_difference(patients: int, comparisons: int) -> bool:
    """Whether even a model that wins on every patient would pass the corrected test."""
    return comparisons * 2.0 ** (1 - patients) < ALPHA


def rank_interval(values: np.ndarray) -> np.ndarray:
    """(series, 2): the central 95% of each series' rank, highest mean first, over resamples of patients."""
    means = -(values @ resampling_weights(values.shape[1])).round(12)
    best = np.quantile(stats.rankdata(means, "min", axis=0), ALPHA / 2, axis=1, method="lower")
    worst = np.quantile(stats.rankdata(means, "max", axis=0), 1 - ALPHA / 2, axis=1, method="higher")
    return np.column_stack([best, worst]).astype(int)
