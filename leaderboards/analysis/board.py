"""A board: records from any number of sources, with their tables. Also its stored form."""

import json
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from benchkit.common.csvs import read_csv
from benchkit.leaderboards.analysis.generalisation import generalisation
from benchkit.leaderboards.analysis.grouping import build_tables, newest_configs
from benchkit.leaderboards.analysis.ranking import Ranking
from benchkit.leaderboards.analysis.scores import FIT_COLUMNS, SCORE_COLUMNS, fit_of, scores_frame
from benchkit.leaderboards.analysis.tables import Table
from benchkit.store.results import CASE_COLUMNS, BoardError, Entry, Record

BOARD_FORMAT = 1


class Board:
    def __init__(self, records: Iterable[Record], focus: str | None = None, notes: Sequence[str] = ()) -> None:
        self.records = _with_distinct_names(newest_configs(records))
        self.focus, self.notes = focus, list(dict.fromkeys(notes))
        self.tables: list[Table] = build_tables(self.records)
        names = sorted({row.name for table in self.tables for row in table.ranked})
        if focus is not None and focus not in names:
            nearest = get_close_matches(focus, names) or names
            raise BoardError(f"--focus {focus} is not a ranked row. Did you mean {' or '.join(nearest)}?")

    @classmethod
    def read(cls, folder: Path) -> Self:
        """A published board, from its `board.json` and `scores.csv`."""
        try:
            saved = json.loads((folder / "board.json").read_bytes())
            if saved["format"] != BOARD_FORMAT:
                raise BoardError(f"{folder} is in board format {saved['format']}. Upgrade benchkit to read it.")
            scores = read_csv(folder / "scores.csv")[SCORE_COLUMNS]
            if len(scores) != saved["scores"]:
                raise ValueError(f"scores.csv has {len(scores)} scores, not the {saved['scores']} that were published")
            fits = dict(iter(scores.groupby(FIT_COLUMNS, observed=True)))
            records = []
            for entry in map(Entry.model_validate, saved["entries"]):
                fit = tuple(map(str, fit_of(entry)))
                records.append(Record(entry, fits.get(fit, scores[:0])[CASE_COLUMNS]))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise BoardError(f"{folder} is not a whole published board: {error}") from error
        return cls(records, saved["focus"], saved["notes"])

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

    @cached_property
    def generalisation(self) -> pd.DataFrame:
        """DSC by test set and site, for the tables that have several sites or an outside test set."""
        return generalisation(self.tables)

    def provenance(self) -> str:
        """`board.json`."""
        saved = {
            "format": BOARD_FORMAT,
            "focus": self.focus,
            "notes": self.notes,
            "scores": len(self.scores),
            "entries": [record.entry.model_dump(mode="json") for record in self.records],
        }
        return json.dumps(saved, indent=1, ensure_ascii=False) + "\n"


def _with_distinct_names(records: list[Record]) -> list[Record]:
    """One name for each dataset, and one dataset for each name, whatever the sources called them."""
    names: dict[str, str] = {}
    for record in sorted(records, key=lambda record: -record.entry.planned_at):
        for data in (record.entry.conditions.train, record.entry.conditions.test):
            names.setdefault(
                data.digest, f"{data.name} ({data.digest[:6]})" if data.name in names.values() else data.name
            )
    renamed = []
    for record in records:
        conditions = record.entry.conditions
        sides = {"train": conditions.train, "test": conditions.test}
        conditions = conditions.model_copy(
            update={s: d.model_copy(update={"name": names[d.digest]}) for s, d in sides.items()}
        )
        renamed.append(Record(record.entry.model_copy(update={"conditions": conditions}), record.scores))
    return renamed
