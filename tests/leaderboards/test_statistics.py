import numpy as np
import pytest
from scipy import stats

from benchkit.leaderboards.analysis import statistics
from benchkit.leaderboards.analysis.confidence import aurc
from benchmarks.coverage import coverage, false_alarms


@pytest.mark.parametrize("kind", ["DSC", "HD95"])
def test_intervals_cover_the_truth(kind):
    assert 0.925 <= coverage(kind, patients=50, trials=1500) <= 0.975


@pytest.mark.parametrize("models", [2, 8])
def test_equal_models_are_rarely_called_different(models):
    rates = false_alarms(models, patients=30, trials=250)
    assert max(rates["all pairs"], rates["focus"], rates["leader"]) <= 0.08


@pytest.mark.parametrize("patients", [6, 20, 80])
def test_wilcoxon_is_scipys_whatever_else_is_tested(patients):
    differences = np.random.default_rng(0).normal(0.3, 1, (3, patients))
    differences[1, :2], differences[2] = 0, 0
    assert statistics.wilcoxon(differences)[[0, 2]] == pytest.approx([stats.wilcoxon(differences[0]).pvalue, 1])


def test_holm():
    assert statistics.holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_ten_patients_cannot_part_all_pairs_of_13_models():
    assert not statistics.can_show_a_difference(10, 78)
    assert statistics.can_show_a_difference(10, 12)


def test_degenerate_samples():
    assert np.isnan(statistics.mean_interval(np.ones((1, 1)))).all()
    assert statistics.mean_interval(np.ones((1, 12))).tolist() == [[1, 1]]
    assert np.isfinite(statistics.mean_interval(np.eye(12)[:1])).all()


def test_rank_intervals():
    noise = np.random.default_rng(0).normal(0, 0.01, (3, 30))
    values = noise - noise.mean(axis=1, keepdims=True) + [[0.9], [0.8], [0.8]]
    assert statistics.rank_interval(values).tolist() == [[1, 1], [2, 3], [2, 3]]


def test_the_area_under_the_risk_coverage_curve():
    risk = np.array([0.1, 0.2, 0.6])
    assert aurc(risk, -risk) == pytest.approx((0.1 + 0.15 + 0.3) / 3)
    assert aurc(risk, risk) == pytest.approx((0.6 + 0.4 + 0.3) / 3)
    assert aurc(risk, np.ones(3)) == pytest.approx(risk.mean())
