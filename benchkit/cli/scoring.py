"""`score`."""

from pathlib import Path
from typing import Annotated

import typer

import benchkit
from benchkit.cli import options as shared
from benchkit.cli.options import argument, option
from benchkit.cli.output import check_csv, finish, print_frame, save_csv, tell


def score(
    predictions: Annotated[Path, argument("A folder of masks, or one file.")],
    references: Annotated[Path, argument("The true masks, likewise.")],
    labels: shared.Labels = None,
    pred_labels: shared.PredLabels = None,
    out: Annotated[Path | None, option("FILE.csv", "Write every score of every case.")] = None,
    verify: Annotated[bool, typer.Option("--verify", help="Recompute with MedPy, and fail on any difference.")] = False,
    align: shared.Align = None,
) -> None:
    """Score any masks against their references."""
    from benchkit.metrics.table import CASE_COLUMNS, summary

    check_csv(out, CASE_COLUMNS)
    scores = benchkit.score(predictions, references, labels=labels, pred_labels=pred_labels, align=align, verify=verify)
    failures, notes = scores.attrs.pop("failures"), scores.attrs.pop("notes")
    print_frame(summary(scores))
    tell(notes)
    save_csv(scores, out)
    if verify and not failures:
        tell(["MedPy agrees."])
    finish(failures)
