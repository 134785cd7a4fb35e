"""A board: records from any number of sources, with their tables."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property

import pandas as pd

from benchkit.common.errors import InputError
from benchkit.leaderboards.analysis.generalisation import generalisation, is_at_home
from benchkit.leaderboards.analysis.grouping import build_tables, newest_configs
from benchkit.leaderboards.analysis.naming import with_distinct_datasets, with_distinct_models
from benchkit.leaderboards.analysis.ranking import Ranking
from benchkit.leaderboards.analysis.scope import Scope, within
from benchkit.leaderboards.analysis.scores import fit_of, scores_frame
from benchkit.leaderboards.analysis.tables import Table
from benchkit.leaderboards.analysis.view import View
from benchkit.store.results import Record


class Board:
    def __init__(
        self,
        records: Iterable[Record],
        focus: str | None = None,
        notes: Sequence[str] = (),
        view: View | None = None,
        scope: Scope | None = None,
    ) -> None:
        current = newest_configs(with_distinct_models(records))  # first, so that no scope brings an old config back
        chosen, self.view = (view or View()).chosen(within(scope or {}, current))
        self.records = with_distinct_datasets(chosen)
        _refuse_doubled_fits(self.records)
        self.focus, self.notes = focus, list(dict.fromkeys(notes))
        self.tables: list[Table] = build_tables(self.records)
        names = sorted({row.name for table in self.tables for row in table.ranked})
        if focus is not None and focus not in names:
            nearest = get_close_matches(focus, names) or names
            raise InputError(f"--focus {focus} is not a ranked row. Did you mean {' or '.join(nearest)}?")

    @cached_property
    def rankings(self) -> list[Ranking]:
        return [Ranking(table, self.focus) for table in self.tables]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Every score of every case: `scores.csv`."""
        return scores_frame(self.records)

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """Every row's statistics for every structure, region and metric: `leaderboard.csv`."""
        frames = [ranking.frame() for ranking in self.rankings if ranking.views]
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=["model"])

    @property
    def goes_away(self) -> bool:
        """Whether any table is of an outside test set, or of sites that were left out."""
        return not all(is_at_home(table.conditions) for table in self.tables)

    @cached_property
    def generalisation(self) -> pd.DataFrame:
        """DSC by test set and site, for the tables that have several sites or an outside test set."""
        return generalisation(self.tables)


def _refuse_doubled_fits(records: list[Record]) -> None:
    """`scores.csv` could not tell their lines apart, so whoever read it would average them."""
    first: dict[object, Record] = {}
    for record in records:
        if (other := first.setdefault(fit_of(record.entry), record)) is not record:
            ours, theirs = record.entry.conditions, other.entry.conditions
            raise InputError(
                f"The sources score one fit of {record.entry.model} on {ours.test.name} in two ways: with metrics "
                f"version {theirs.metrics_version} for {', '.join(theirs.structures)}, and version "
                f"{ours.metrics_version} for {', '.join(ours.structures)}. Leave one source out."
            )
