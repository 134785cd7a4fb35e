import numpy as np
import pytest
from scipy import stats

from benchkit.leaderboards.analysis import statistics
from benchkit.leaderboards.analysis.confidence import aurc
from benchkit.leaderboards.analysis.ranking import Comparison
from benchmarks import coverage
from benchmarks.reproduction import CLAIM_BOARDS


@pytest.fixture(scope="module")
def real_rows():
    return [row for table in coverage.populations(CLAIM_BOARDS) for row in table]


def interval(scores):
    return coverage.ours("dsc")(np.array(scores, float, ndmin=3))[0]


@pytest.mark.parametrize("patients", coverage.PATIENTS)
def test_intervals_cover_the_truth_of_real_scores(real_rows, patients):
    assert 0.93 <= np.mean([coverage.coverage(r, coverage.ours("dsc"), patients, 400) for r in real_rows]) <= 0.98


@pytest.mark.parametrize("seeds", [2, 3])
def test_intervals_cover_the_truth_when_seeds_differ(real_rows, seeds):
    assert 0.93 <= coverage.seed_coverage(real_rows[0], 23, seeds, 0.4, 1000) <= 0.98


@pytest.mark.parametrize(("models", "seeds"), [(2, 1), (8, 1), (8, 3)])
def test_equal_models_are_rarely_called_different(real_rows, models, seeds):
    rates = coverage.false_alarms(real_rows[0], models, 30, seeds, trials=200)
    assert max(rates["all pairs"], rates["focus"], rates["leader"]) <= 0.09


def test_a_failed_seed_or_case_widens_the_interval_on_its_own_side():
    good = np.random.default_rng(0).normal(0.876, 0.04, 50)
    low, high = interval([good - 0.73, good])
    assert (low, high) == (0, 1)
    low, high = interval([0.18, *good[1:]])
    assert low < 0.835 < good[1:].mean() < high < good[1:].mean() + 0.01


def test_the_interval_is_the_bayesian_bootstraps():
    values = np.random.default_rng(0).beta(20, 3, 30)
    weights = stats.dirichlet([*np.ones(30), statistics.UNSEEN_WEIGHT]).rvs(100_000, random_state=0)
    drawn = [np.quantile(weights @ [*values, unseen], share) for unseen, share in ((0, 0.025), (1, 0.975))]
    assert interval(values) == pytest.approx(drawn, abs=0.005)


@pytest.mark.parametrize("patients", [6, 80])
def test_with_one_seed_a_difference_is_scipys_paired_t_test(patients):
    first, second = np.random.default_rng(0).normal(0.8, 0.05, (2, 1, 1, patients))
    expected = stats.ttest_rel(first.ravel(), second.ravel())
    found = np.ravel(statistics.differences(first, second)[1:])
    assert found == pytest.approx([*expected.confidence_interval(), expected.pvalue])


def test_tests_agree_with_their_intervals_whatever_the_seeds():
    random = np.random.default_rng(0)
    first, second = random.normal(0.8, 0.02, (2, 300, 3, 20)) + random.normal(0, 0.01, (2, 300, 3, 1))
    second[::2, 1:] = np.nan
    found = statistics.differences(first + 0.02, second)
    assert 30 < np.sum(found.p < 0.05) < 270
    assert np.array_equal(found.p < 0.05, (found.low > 0) | (found.high < 0))


def test_holm():
    assert statistics.holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_degenerate_samples():
    assert np.isnan(interval([1])).all()
    assert interval([1] * 12).tolist() == [1, 1]
    assert np.isfinite(interval(np.eye(12)[0])).all()
    assert interval([0.7, np.nan, 0.8, 0.9]).tolist() == interval([0.7, 0.8, 0.9]).tolist()
    assert statistics.differences(*np.ones((2, 1, 2, 5))).p == [1]


def ranks(scores):
    names = [str(number) for number in range(len(scores))]
    return Comparison(names, scores, [], None).rows[["rank_low", "rank_high"]].to_numpy()


def test_rank_intervals():
    noise = np.random.default_rng(0).normal(0, 0.01, (3, 1, 30))
    values = noise - noise.mean(axis=2, keepdims=True) + np.reshape([0.9, 0.8, 0.8], (3, 1, 1))
    assert ranks(values).tolist() == [[1, 1], [2, 3], [2, 3]]
    unsteady = values + np.reshape([[-0.2, 0.2], [0, 0], [0, 0]], (3, 2, 1))
    assert ranks(unsteady)[0].tolist() == [1, 3]


@pytest.mark.parametrize("patients", [3, 10])
def test_rank_intervals_hold_the_true_ranks_of_close_models(patients):
    random, true = np.random.default_rng(0), np.arange(1, 7)
    trials = random.normal(0.9 - 0.001 * true[:, None, None], 0.02, (200, len(true), 1, patients))
    assert np.mean([((low <= true) & (true <= high)).all() for low, high in (ranks(one).T for one in trials)]) >= 0.95


def test_the_area_under_the_risk_coverage_curve():
    risk = np.array([0.1, 0.2, 0.6])
    assert aurc(risk, -risk) == pytest.approx((0.1 + 0.15 + 0.3) / 3)
    assert aurc(risk, risk) == pytest.approx((0.6 + 0.4 + 0.3) / 3)
    assert aurc(risk, np.ones(3)) == pytest.approx(risk.mean())
