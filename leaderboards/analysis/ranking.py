"""A table's statistics: summaries of every metric, and comparisons by DSC."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from benchkit.leaderboards.analysis import statistics
from benchkit.leaderboards.analysis.metrics import METRICS, RANKED_BY, REGIONS
from benchkit.leaderboards.analysis.tables import KEY, Table


@dataclass(frozen=True)
class Comparison:
    """The rows of one structure and region, best first."""

    reference: str
    chosen_in_advance: bool
    patients: int
    rows: pd.DataFrame  # rank, rank_low, rank_high, difference, its interval, p, p_all_pairs, tied
    matrix: pd.DataFrame  # all-pairs p-values
    favoured: pd.DataFrame  # 1 where the test leans to the row, -1 where to the column

    @property
    def comparisons(self) -> int:
        """The size of the family that decides which rows are tied."""
        others = len(self.rows) - 1
        return others if self.chosen_in_advance else others * (others + 1) // 2

    @property
    def contrary(self) -> list[str]:
        """The rows that the test tells from the reference in the opposite direction to their means."""
        opposed = self.rows["difference"] * self.favoured[self.reference] < 0
        return list(self.rows.index[opposed & (self.rows["p"] < statistics.ALPHA)])


class Ranking:
    def __init__(self, table: Table, focus: str | None = None) -> None:
        self.table, self.focus = table, focus
        self._comparisons: dict[tuple[str, str], Comparison] = {}

    @cached_property
    def views(self) -> list[tuple[str, str]]:
        """The (structure, region) pairs that have ranked scores."""
        names = {row.name for row in self.table.ranked}
        found = {key[1:3] for key in self.table.by_patient.index if key[3] == RANKED_BY and key[0] in names}
        return sorted(found, key=lambda view: (view[0] != "gland", view[0], REGIONS.index(view[1])))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Mean, sd, median, n and interval, for each row and KEY."""
        values = self.table.by_patient
        summary = pd.DataFrame({"mean": self.table.means, "sd": values.std(axis=1), "median": values.median(axis=1)})
        present = values.notna().to_numpy()
        intervals = np.empty((len(values), 2))
        patterns, which = np.unique(present, axis=0, return_inverse=True)
        for number, patients in enumerate(patterns):
            lines = which.ravel() == number
            intervals[lines] = statistics.mean_interval(values.to_numpy()[lines][:, patients])
        metrics = [METRICS.get(name) for name in values.index.get_level_values("metric")]
        bounds = np.array([(m.low, m.high) if m else (-np.inf, np.inf) for m in metrics]).reshape(-1, 2)
        low, high = intervals.clip(bounds[:, :1], bounds[:, 1:]).T
        return summary.assign(n=present.sum(axis=1), low=low, high=high)

    @cached_property
    def counts(self) -> pd.Series:
        """Cases by row, structure, region and status. A case counts if any of its fits has that status."""
        scores = self.table.scores[self.table.scores["metric"] == RANKED_BY]
        return scores.groupby(["row", "structure", "region", "status"], observed=True)["case"].nunique()

    @cached_property
    def seed_spread(self) -> pd.Series:
        """The standard deviation, between seeds, of each row's mean DSC by structure and region."""
        scores = self.table.scores[self.table.scores["metric"] == RANKED_BY]
        levels = ["row", "structure", "region", "seed", "patient"]
        spread = scores.groupby(levels, observed=True)["value"].mean()
        return spread.groupby(levels[:4], observed=True).mean().groupby(levels[:3], observed=True).std()

    def dsc(self, structure: str, region: str) -> pd.DataFrame:
        """Ranked rows by patients, best row first."""
        values = self.table.by_patient.xs((structure, region, RANKED_BY), level=KEY)
        values = values.loc[[row.name for row in self.table.ranked if row.name in values.index]].dropna(axis=1)
        return values.iloc[np.argsort(-values.mean(axis=1).to_numpy(), kind="stable")]

    def comparison(self, structure: str, region: str) -> Comparison:
        if (structure, region) not in self._comparisons:
            self._comparisons[structure, region] = compare(self.dsc(structure, region), self.focus)
        return self._comparisons[structure, region]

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


def compare(dsc: pd.DataFrame, focus: str | None) -> Comparison:
    """`dsc` is rows by patients, best row first.

    A leader is the best of many by these very scores, so it stands out by chance more often than a model
    named in advance. Its ties are therefore judged in the family of all pairs.
    """
    names, values = [str(name) for name in dsc.index], dsc.to_numpy()
    chosen = focus in names
    reference = names.index(focus) if focus in names else 0
    differences = values - values[reference]
    matrix, p_values = statistics.all_pairs(values), statistics.against(values, reference)
    rows = pd.DataFrame(index=names)
    rows["rank"] = dsc.mean(axis=1).round(12).rank(ascending=False, method="min").to_numpy()
    rows[["rank_low", "rank_high"]] = statistics.rank_interval(values)
    rows["difference"] = differences.mean(axis=1)
    rows[["difference_low", "difference_high"]] = statistics.mean_interval(differences).clip(-1, 1)
    rows["p"], rows["p_all_pairs"] = p_values, matrix[reference]
    rows["tied"] = (p_values if chosen else matrix[reference]) >= statistics.ALPHA
    square = (pd.DataFrame(cells, names, names) for cells in (matrix, statistics.favoured(values)))
    return Comparison(names[reference], chosen, values.shape[1], rows, *square)
