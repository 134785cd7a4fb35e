"""The lines of `scores.csv`."""

from collections.abc import Sequence

import pandas as pd

from benchkit.leaderboards.analysis.tables import concat_compact
from benchkit.store.results import Entry, Record

FIT_COLUMNS = ["model", "config", "train_set", "test_set", "fold", "seed"]
SCORE_COLUMNS = [*FIT_COLUMNS, "case", "patient", "site", "structure", "region", "metric", "value", "status"]


def fit_of(entry: Entry) -> tuple[str, str, str, str, str, int]:
    """The values of FIT_COLUMNS."""
    return entry.model, entry.config, entry.conditions.train.name, entry.conditions.test.name, entry.fold, entry.seed


def scores_frame(records: Sequence[Record]) -> pd.DataFrame:
    frames = []
    for record in records:
        entry, cases = record.entry, record.scores["case"].astype("category")
        frames.append(
            record.scores.assign(
                **dict(zip(FIT_COLUMNS, fit_of(entry), strict=True)),
                patient=cases.map({case.case: case.patient for case in entry.cases}),
                site=cases.map({case.case: case.site for case in entry.cases}),
            ).astype(dict.fromkeys(FIT_COLUMNS[:-1], "category"))
        )
    return concat_compact(frames, SCORE_COLUMNS)
