"""In simulation from real per-case scores: how often intervals hold the truth, and equal models are called different.

Each cross-validated row of 20 patients or more stands for a population, from which patients are drawn with replacement.
"""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from scipy import special, stats

import benchkit
from benchkit.leaderboards.analysis import statistics
from benchkit.leaderboards.analysis.metrics import METRICS
from benchmarks.reproduction import CLAIM_BOARDS

PATIENTS = (10, 23, 50)
SEED_NOISE = 0.15  # of each case's DSC, in logits: about 0.015 at 0.88
SEED_SHIFTS = (0.0, 0.1, 0.4)  # of a whole fit's, likewise
Interval = Callable[[np.ndarray], np.ndarray]


def populations(sources: Sequence[Path], metric: str = "dsc") -> list[list[np.ndarray]]:
    """By table and structure, each row's scores."""
    rankings = [ranking for ranking in benchkit.leaderboard(*sources).rankings if ranking.table.conditions.in_domain]
    found = [r.comparison(*view, metric).scores for r in rankings for view in r.views if view[1] == "whole"]
    return [list(statistics.mean_of(scores, axis=1)) for scores in found if scores.shape[2] >= 20]


def ours(metric: str) -> Interval:
    bounds = METRICS[metric].low, METRICS[metric].high
    return lambda scores: statistics.mean_interval(scores, np.tile(bounds, (len(scores), 1)))


def paired(scores: np.ndarray) -> np.ndarray:
    return np.column_stack(statistics.differences(scores, np.zeros_like(scores))[1:3])


def scipys_bca(scores: np.ndarray) -> np.ndarray:
    found = stats.bootstrap((scores[:, 0],), np.mean, axis=1, n_resamples=999, batch=100, rng=0)
    return np.column_stack(found.confidence_interval)


def coverage(population: np.ndarray, interval: Interval, patients: int, trials: int) -> float:
    low, high = interval(np.random.default_rng(0).choice(population, (trials, 1, patients))).T
    return float(np.mean((low <= population.mean()) & (population.mean() <= high)))


def with_seeds(random: np.random.Generator, patients: np.ndarray, seeds: int, shift: float) -> np.ndarray:
    """From (series, patient) to (series, seed, patient)."""
    logits = special.logit(patients.clip(1e-3, 1 - 1e-3))[:, None] + random.normal(0, shift, (len(patients), seeds, 1))
    return special.expit(logits + random.normal(0, SEED_NOISE, logits.shape))


def seed_coverage(population: np.ndarray, patients: int, seeds: int, shift: float, trials: int) -> float:
    random = np.random.default_rng(0)
    truth = with_seeds(random, population[None], 20_000, shift).mean()
    low, high = ours("dsc")(with_seeds(random, random.choice(population, (trials, patients)), seeds, shift)).T
    return float(np.mean((low <= truth) & (truth <= high)))


def false_alarms(population: np.ndarray, models: int, patients: int, seeds: int, trials: int) -> dict[str, float]:
    """The share of boards on which any of several equal methods is called different. With one seed they are fits."""
    random, alarms = np.random.default_rng(0), []
    for _ in range(trials):
        drawn = np.tile(random.choice(population, patients), (models, 1))
        scores = with_seeds(random, drawn, seeds, SEED_SHIFTS[1] if seeds > 1 else 0)
        leader, p = int(scores.mean(axis=(1, 2)).argmax()), statistics.every_difference(scores).p
        matrix = statistics.all_pairs(p)
        families = (matrix, statistics.against(p, 0), matrix[leader], statistics.against(p, leader))
        alarms.append([np.nanmin(family) < statistics.ALPHA for family in families])
    names = ("all pairs", "focus", "leader", "leader, if treated as a focus")
    return dict(zip(names, np.mean(alarms, axis=0).round(3).tolist(), strict=True))


def line(title: str, shares: Callable[[int], list[float]]) -> None:
    cells = (f"{np.mean(own):.1%} ({100 * min(own):.0f} to {100 * max(own):.0f})" for own in map(shares, PATIENTS))
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def main(sources: Annotated[list[Path] | None, typer.Argument()] = None, trials: int = 2000) -> None:
    tables, distances = (populations(sources or CLAIM_BOARDS, metric) for metric in ("dsc", "hd95"))
    rows = [row for table in tables for row in table]
    kinds = {
        "DSC": (rows, ours("dsc")),
        "DSC by Student's t, for comparison": (rows, paired),
        "DSC by scipy's BCa bootstrap, for comparison": (rows, scipys_bca),
        "HD95": ([row for table in distances for row in table], ours("hd95")),
        "A difference in DSC": ([a - b for table in tables for a, b in itertools.combinations(table, 2)], paired),
    }
    print(f"Coverage at {PATIENTS} patients: the mean over {len(rows)} rows, and its range")
    for title, (own, interval) in kinds.items():
        line(title, lambda n, own=own, interval=interval: [coverage(one, interval, n, trials) for one in own])
    for seeds, shift in itertools.product((2, 3, 5), SEED_SHIFTS):
        title = f"DSC with {seeds} seeds that differ by {shift} logits"
        line(title, lambda n, how=(seeds, shift): [seed_coverage(one, n, *how, trials) for one in rows])
    for patients, models, seeds in itertools.product((10, 50), (2, 13), (1, 3)):
        found = false_alarms(rows[0], models, patients, seeds, trials // 2)
        print(f"{patients} patients, {models} equal models, {seeds} seeds: {found}")


if __name__ == "__main__":
    typer.run(main)
