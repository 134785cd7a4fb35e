"""A table's statistics: summaries of every metric, and comparisons between its rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from benchkit.leaderboards.analysis import statistics
from benchkit.leaderboards.analysis.metrics import METRICS, RANKED_BY, REGIONS
from benchkit.leaderboards.analysis.tables import KEY, Table


@dataclass(frozen=True, eq=False)
class Comparison:
    """The ranked rows in one structure, region and metric, best first.

    A leader is the best of many by these very scores, so it stands out by chance more often than a model
    named in advance. Its ties are therefore judged in the family of all pairs.
    """

    names: list[str]
    scores: np.ndarray  # (row, seed, patient), of the patients that every row has
    patients: list[str]
    focus: str | None

    @property
    def chosen_in_advance(self) -> bool:
        return self.focus in self.names

    @property
    def reference(self) -> str:
        return self.focus if self.focus and self.chosen_in_advance else self.names[0]

    @cached_property
    def pairs(self) -> statistics.Differences:
        return statistics.every_difference(self.scores)

    @cached_property
    def matrix(self) -> np.ndarray:
        """p-values, corrected over all pairs."""
        return statistics.all_pairs(self.pairs.p)

    @property
    def verdicts(self) -> np.ndarray:
        """1 where the row is shown to be higher than the column, -1 where it is shown to be lower, and else 0."""
        return np.sign(self.pairs.mean) * (self.matrix < statistics.ALPHA)

    @cached_property
    def p_values(self) -> np.ndarray:
        """Against the reference, corrected for it against the rest."""
        return statistics.against(self.pairs.p, self.names.index(self.reference))

    @property
    def deciding(self) -> np.ndarray:
        return self.p_values if self.chosen_in_advance else self.matrix[self.names.index(self.reference)]

    @property
    def differing(self) -> set[str]:
        return {name for name, p in zip(self.names, self.deciding, strict=True) if p < statistics.ALPHA}

    @cached_property
    def rows(self) -> pd.DataFrame:
        """For a metric that is better when higher."""
        reference, means = self.names.index(self.reference), statistics.mean_of(self.scores, axis=1).mean(axis=1)
        ranks = statistics.rank_interval(self.verdicts)
        difference, low, high = (
            np.where(np.arange(len(means)) == reference, 0, m[:, reference]) for m in self.pairs[:3]
        )
        columns = {"rank": 1.0 + (means.round(12)[:, None] < means.round(12)).sum(axis=1)}
        columns |= {"rank_low": ranks[:, 0], "rank_high": ranks[:, 1], "difference": difference}
        columns |= {"difference_low": low.clip(-1, 1), "difference_high": high.clip(-1, 1), "p": self.p_values}
        columns |= {"p_all_pairs": self.matrix[reference], "tied": self.deciding >= statistics.ALPHA}
        return pd.DataFrame(columns, index=self.names)


class Ranking:
    def __init__(self, table: Table, focus: str | None = None) -> None:
        self.table, self.focus = table, focus
        self._comparisons: dict[tuple[str, str, str], Comparison] = {}

    @cached_property
    def lines(self) -> dict[tuple[str, ...], int]:
        """Where each row and KEY lies in the table's arrays."""
        return {key: line for line, key in enumerate(self.table.by_patient.index)}

    @cached_property
    def views(self) -> list[tuple[str, str]]:
        """The (structure, region) pairs that have ranked scores."""
        names = {row.name for row in self.table.ranked}
        found = {(key[1], key[2]) for key in self.lines if key[3] == RANKED_BY and key[0] in names}
        return sorted(found, key=lambda view: (view[0] != "gland", view[0], REGIONS.index(view[1])))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Mean, sd, median, n and interval, for each row and KEY."""
        values = self.table.by_patient
        metrics = [METRICS.get(name) for name in values.index.get_level_values("metric")]
        bounds = np.array([(m.low, m.high) if m else (-np.inf, np.inf) for m in metrics]).reshape(-1, 2)
        low, high = statistics.mean_interval(self.table.by_seed, bounds).T
        columns = {"mean": self.table.means, "sd": values.std(axis=1), "median": values.median(axis=1)}
        return pd.DataFrame(columns).assign(n=values.count(axis=1), low=low, high=high)

    def figures(self, *key: str) -> dict[str, float]:
        """The summary of one row and KEY. Empty where it has no scores."""
        return dict(zip(self.summary, self._figures[self.lines[key]], strict=True)) if key in self.lines else {}

    @cached_property
    def _figures(self) -> list[list[float]]:
        return self.summary.to_numpy(float).tolist()

    @cached_property
    def counts(self) -> dict[tuple[str, ...], int]:
        """Cases by row, structure, region and status. A case counts if any of its fits has that status."""
        scores = self.table.scores[self.table.scores["metric"] == RANKED_BY]
        return scores.groupby(["row", "structure", "region", "status"], observed=True)["case"].nunique().to_dict()

    def seed_spread(self, *key: str) -> float:
        """The standard deviation, between seeds, of the mean of one row and KEY."""
        return float(pd.Series(statistics.mean_of(self.table.by_seed[self.lines[key]])).std())

    def dsc(self, structure: str, region: str) -> pd.DataFrame:
        """Ranked rows by patients, best row first."""
        found = self.comparison(structure, region)
        return pd.DataFrame(statistics.mean_of(found.scores, axis=1), found.names, found.patients)

    def comparison(self, structure: str, region: str, metric: str = RANKED_BY) -> Comparison:
        key = (structure, region, metric)
        if key not in self._comparisons:
            names = [row.name for row in self.table.ranked if (row.name, *key) in self.lines]
            scores = self.table.by_seed[[self.lines[name, *key] for name in names]]
            shared = ~np.isnan(scores).all(axis=1).any(axis=0)
            means = statistics.mean_of(statistics.mean_of(scores[:, :, shared], axis=1))
            order = np.argsort(METRICS[metric].badness(means), kind="stable")
            patients = [name for name, kept in zip(self.table.patients, shared, strict=True) if kept]
            self._comparisons[key] = Comparison(
                [names[line] for line in order], scores[order][:, :, shared], patients, self.focus
            )
        return self._comparisons[key]

    def frame(self) -> pd.DataFrame:
        """Everything, as the lines of `leaderboard.csv`."""
        if not self.views:
            return pd.DataFrame()
        compared = {
            (*view, RANKED_BY): self.comparison(*view).rows.assign(compared_with=self.comparison(*view).reference)
            for view in self.views
        }
        frame = self.summary.reset_index().astype(dict.fromkeys(["row", *KEY], str))
        frame = frame.merge(pd.concat(compared, names=[*KEY, "row"]).reset_index(), how="left")
        for status in ("missed", "spurious"):
            frame[status] = [self.counts.get((*key[:3], status), 0) for key in self.summary.index]
        rows, conditions = {row.name: row for row in self.table.complete}, self.table.conditions
        about = pd.DataFrame(
            {
                "model": frame["row"],
                "config": [rows[name].entry.config for name in frame["row"]],
                "kind": [rows[name].entry.kind for name in frame["row"]],
                "train_set": [rows[name].entry.conditions.train.name for name in frame["row"]],
                "test_set": conditions.test.name,
                "split": conditions.split,
                "folds": ",".join(self.table.folds),
                "profile": conditions.profile,
                "budget": conditions.budget,
                "table": self.table.id,
            }
        )
        return pd.concat([about, frame.drop(columns="row")], axis=1)
