"""CSV files whose text stays text in a spreadsheet, and reads back unchanged."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from leaderboards.records import Record
from leaderboards.tables import concat_compact

FIT_COLUMNS = ["model", "config", "train_set", "test_set", "fold", "seed"]
SCORE_COLUMNS = [*FIT_COLUMNS, "case", "patient", "site", "structure", "region", "metric", "value", "status"]
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def spreadsheet_safe(text: Any) -> Any:
    return f"'{text}" if isinstance(text, str) and text.startswith(FORMULA_STARTS) else text


def csv_text(frame: pd.DataFrame) -> str:
    return _mapped(frame, spreadsheet_safe).to_csv(index=False, lineterminator="\n")


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{path.name}")
    try:
        _mapped(frame, spreadsheet_safe).to_csv(scratch, index=False, lineterminator="\n")
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def read_csv(path: Path) -> pd.DataFrame:
    """Every column as text, so that ids such as 007 and NA survive; `value` alone is a number."""
    types = {name: float if name == "value" else str for name in pd.read_csv(path, nrows=0)}
    frame = pd.read_csv(path, dtype=types, keep_default_na=False, na_values={"value": ""})
    return _mapped(frame, lambda text: text.removeprefix("'"))


def scores_frame(records: Sequence[Record]) -> pd.DataFrame:
    """The lines of `scores.csv`."""
    frames = []
    for record in records:
        entry, cases = record.entry, record.scores["case"].astype("category")
        fit = (
            entry.model,
            entry.config,
            entry.conditions.train.name,
            entry.conditions.test.name,
            entry.fold,
            entry.seed,
        )
        frames.append(
            record.scores.assign(
                **dict(zip(FIT_COLUMNS, fit, strict=True)),
                patient=cases.map({case.case: case.patient for case in entry.cases}),
                site=cases.map({case.case: case.site for case in entry.cases}),
            ).astype(dict.fromkeys(FIT_COLUMNS[:-1], "category"))
        )
    return concat_compact(frames, SCORE_COLUMNS)


def _mapped(frame: pd.DataFrame, change: Callable[[Any], Any]) -> pd.DataFrame:
    texts = [name for name, kind in frame.dtypes.items() if not pd.api.types.is_numeric_dtype(kind)]
    return frame.assign(**{name: frame[name].astype("category").cat.rename_categories(change) for name in texts})
