"""How each model does away from its training data: by test set, and by site."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from benchkit.leaderboards.analysis.metrics import RANKED_BY
from benchkit.leaderboards.analysis.tables import Row, Table

COLUMNS = ["model", "train_set", "setting", "structure", "test_set", "site", "dsc", "n", "drop", "seen", "in_domain"]


def generalisation(tables: Sequence[Table]) -> pd.DataFrame:
    """A line for each model, training set, structure and test set, whole (`site` is "") and by site.

    `drop` is the cross-validated DSC on the training set less this one. `seen` says whether the site, or
    for a whole set any of its sites, was among the training cases of the fit that was tested on it.
    """
    widest: dict[Any, tuple[Table, Row]] = {}
    for table in sorted(tables, key=lambda table: (len(table.folds), len(table.cases))):
        for row in table.ranked:
            own = row.entry.conditions
            widest[row.entry.model, row.entry.kind, own.training_key, own.test.digest] = table, row
    lines = []
    for table, row in widest.values():
        own = row.entry.conditions
        home = _home(tables, table, row)
        dsc = table.scores.query("row == @row.name and region == 'whole' and metric == @RANKED_BY").dropna()
        sites = dsc["case"].map({name: case.site for name, case in table.cases.items()}).astype(str)
        seen = {
            c.site
            for record in row.records
            for c in record.entry.cases
            if c.site.casefold() in map(str.casefold, record.entry.train_sites)
        }
        setting = f"{own.split} split, {own.profile} profile, {own.budget:,} slices" if own.budget else own.profile
        for site in ["", *sorted(set(sites) - {""})]:
            chosen = dsc[sites == site] if site else dsc
            patients = chosen.groupby(["structure", "patient"], observed=True)["value"].mean()
            for structure, values in patients.groupby("structure", observed=True):
                drop = home.get((structure, "whole", RANKED_BY), float("nan")) - values.mean()
                place = (row.entry.model, own.train.name, setting, structure, own.test.name, site)
                at_home = own.in_domain and own.split != "site"
                lines.append((*place, values.mean(), len(values), drop, site in seen if site else bool(seen), at_home))
    return pd.DataFrame(lines, columns=COLUMNS)


def tested_away(frame: pd.DataFrame) -> pd.DataFrame:
    """The lines of those models that met an outside test set or a site that was left out."""
    return frame.groupby(["model", "train_set", "setting", "structure"]).filter(lambda own: not own["in_domain"].all())


def _home(tables: Sequence[Table], table: Table, row: Row) -> pd.Series:
    """The same model's means on its own training set, from the same fits where there are such."""

    def identity(other: Row) -> tuple[Any, ...]:
        entry, own = other.entry, other.entry.conditions
        return (entry.model, entry.method if entry.kind == "trained" else "", own.train.digest, own.profile, own.budget)

    homes = [
        (other.entry.config == row.entry.config, home.folds == table.folds, len(home.folds), home.means.loc[other.name])
        for home in tables
        for other in home.ranked
        if identity(other) == identity(row)
        and other.entry.conditions.in_domain
        and other.entry.conditions.split != "site"
    ]
    return max(homes, key=lambda found: found[:3])[3] if homes else pd.Series(dtype=float)
