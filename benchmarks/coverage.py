"""In simulation: how often the intervals hold the truth, and how often equal models are called different."""

import numpy as np

from benchkit.leaderboards.analysis import statistics

# Each kind's draw, and its true mean.
KINDS = {
    "DSC": (lambda random, shape: random.beta(20, 3, shape), 20 / 23),
    "DSC with 5% failures": (
        lambda random, shape: np.where(
            random.random(shape) < 0.05, random.beta(3, 3, shape), random.beta(30, 4, shape)
        ),
        0.05 * 0.5 + 0.95 * 30 / 34,
    ),
    "HD95": (lambda random, shape: random.lognormal(1.5, 0.6, shape), np.exp(1.5 + 0.6**2 / 2)),
    "Paired difference": (lambda random, shape: 0.02 * random.standard_t(4, shape), 0.0),
}


def coverage(kind: str, patients: int, trials: int) -> float:
    draw, truth = KINDS[kind]
    low, high = statistics.mean_interval(draw(np.random.default_rng(0), (trials, patients))).T
    return float(np.mean((low <= truth) & (truth <= high)))


def false_alarms(models: int, patients: int, trials: int) -> dict[str, float]:
    """The share of boards on which any of several equal models is called different."""
    random, alarms = np.random.default_rng(0), []
    for _ in range(trials):
        difficulty = random.beta(20, 3, patients)
        dsc = random.beta(60 * difficulty, 60 * (1 - difficulty), (models, patients))
        leader, matrix = int(dsc.mean(axis=1).argmax()), statistics.all_pairs(dsc)
        families = (matrix, statistics.against(dsc, 0), matrix[leader], statistics.against(dsc, leader))
        alarms.append([np.nanmin(family) < statistics.ALPHA for family in families])
    names = ("all pairs", "focus", "leader", "leader, if treated as a focus")
    return dict(zip(names, np.mean(alarms, axis=0).round(4).tolist(), strict=True))


if __name__ == "__main__":
    for n in (50, 10):
        print(f"n = {n}, coverage:", {kind: coverage(kind, n, 10_000) for kind in KINDS})
        for count in (2, 5, 13):
            print(f"n = {n}, {count} equal models:", false_alarms(count, n, 2_000))
