"""Scores of many cases as one long table."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from benchkit.metrics.suite import METRICS, Score

CASE_COLUMNS = ["case", "structure", "region", "metric", "value", "status"]
SUMMARY_METRICS = ["dsc", "hd95", "assd", "nsd", "arvd", "sensitivity", "ppv"]
SUMMARY_STATUSES = ("missed", "spurious", "no_prediction")


def score_table(cases: Mapping[str, Sequence[Score]]) -> pd.DataFrame:
    """A line for every metric, so that a status shows even where it leaves the value undefined."""
    keys, values = [], []
    for case, scores in cases.items():
        for score in scores:
            keys.append((case, score.structure, score.region, score.status))
            values.append([score.values.get(metric, np.nan) for metric in METRICS])
    blocks = pd.DataFrame(keys, columns=["case", "structure", "region", "status"], dtype="category")
    table = blocks.take(np.repeat(np.arange(len(keys)), len(METRICS))).reset_index(drop=True)
    table["metric"] = pd.Categorical.from_codes(np.tile(np.arange(len(METRICS)), len(keys)), METRICS)
    table["value"] = np.array(values, float).ravel()
    return table[CASE_COLUMNS]


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    """Each whole structure's means, with how many cases they cover and how many went wrong."""
    whole = scores[scores["region"] == "whole"]
    means = whole.pivot_table("value", "structure", "metric", observed=True).reindex(columns=SUMMARY_METRICS)
    dsc = whole[whole["metric"] == "dsc"]
    marks = {"n": dsc["value"].notna()} | {status: dsc["status"] == status for status in SUMMARY_STATUSES}
    counts = pd.DataFrame(marks).groupby(dsc["structure"], observed=True).sum()
    return means.reindex(counts.index).join(counts).reset_index()
