"""`score`."""

from pathlib import Path
from typing import Annotated

import typer

import benchkit
from benchkit.cli import options as shared
from benchkit.cli.options import option
from benchkit.cli.output import check_csv, finish, print_frame, save_csv, tell

SUMMARY_METRICS = ["dsc", "hd95", "assd", "nsd", "arvd", "sensitivity", "ppv"]


def score(
    predictions: Path,
    references: Path,
    labels: shared.Labels = None,
    pred_labels: shared.PredLabels = None,
    out: Annotated[Path | None, option("FILE.csv", "Write every score of every case.")] = None,
    verify: Annotated[bool, typer.Option("--verify", help="Recompute with MedPy, and fail on any difference.")] = False,
    align: shared.Align = None,
) -> None:
    """Score a folder of masks against a folder of references, or one file against another."""
    check_csv(out)
    scores = benchkit.score(predictions, references, labels=labels, pred_labels=pred_labels, align=align, verify=verify)
    failures, notes = scores.attrs.pop("failures"), scores.attrs.pop("notes")
    whole = scores[scores["region"] == "whole"]
    means = whole.pivot_table("value", "structure", "metric", observed=True).reindex(columns=SUMMARY_METRICS)
    dsc = whole[whole["metric"] == "dsc"].groupby("structure", observed=True)
    counts = {"n": dsc["value"].count()}
    counts |= {
        status: dsc["status"].agg(lambda s, status=status: (s == status).sum())
        for status in ("missed", "spurious", "no_prediction")
    }
    print_frame(means.reindex(counts["n"].index).assign(**counts).reset_index())
    tell(notes)
    save_csv(scores, out)
    if verify and not failures:
        tell(["MedPy agrees."])
    finish(failures)
