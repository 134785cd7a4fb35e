"""`leaderboard`, `submit` and `show`."""

from pathlib import Path
from typing import Annotated

import typer

import benchkit
from benchkit.cli import options as shared
from benchkit.cli.options import argument, option
from benchkit.cli.output import finish, print_board, tell


def leaderboard(
    sources: Annotated[list[Path] | None, argument("Workspaces and published boards.")] = None,
    out: Annotated[Path | None, option("DIR", "Write the page, tables, plots and per-case scores here.")] = None,
    trained_on: Annotated[str | None, option("NAME,...", "Only the fits on these datasets.")] = None,
    tested_on: Annotated[str | None, option("NAME,...", "Only the scores on these datasets.")] = None,
    split: Annotated[str | None, option("kfold,site,...", "Only these splits.")] = None,
    folds: Annotated[str | None, option("0,1", "Only these folds.")] = None,
    profile: Annotated[str | None, option("cpu,full", "Only these profiles.")] = None,
    budget: Annotated[str | None, option("SLICES,...", "Only these budgets.")] = None,
    models: Annotated[str | None, option("ROW,...", "Only these rows, in this order.")] = None,
    metrics: Annotated[str | None, option("dsc,rvd,...", "Default: the papers' seven.")] = None,
    structures: Annotated[str | None, option("gland,pz,tz", "Side by side. Default: the gland, then zones.")] = None,
    spread: Annotated[str | None, option("ci|sd", "What stands with each mean. Default: ci.")] = None,
    focus: Annotated[str | None, option("MODEL", "Compare every row with this one, not with the leader.")] = None,
    with_images: Annotated[bool, typer.Option("--with-images", help="Add contours over patients' scans.")] = False,
    note: Annotated[list[str] | None, option("TEXT", "A statement for every reader. May be repeated.")] = None,
    index: Annotated[Path | None, option("DIR", "Write a page that lists the boards in DIR's subfolders.")] = None,
    workspace: shared.WorkspaceDir = None,
) -> None:
    """Rank what has been scored, and publish it."""
    paths = [*(sources or []), *([workspace] if workspace else [])]
    if paths or out or not index:
        view = {"models": models, "metrics": metrics, "structures": structures, "spread": spread, "focus": focus}
        view |= {"trained_on": trained_on, "tested_on": tested_on, "split": split, "folds": folds}
        view |= {"profile": profile, "budget": budget}
        print_board(benchkit.leaderboard(*paths, out=out, with_images=with_images, notes=note or (), **view))
    if out:
        tell([f"Wrote {out / 'index.html'}, with its tables, plots and scores beside it."])
    if index:
        tell([f"Wrote {benchkit.index_boards(index)}."])


def submit(
    name: Annotated[str, argument("The row's name.")],
    predictions: Annotated[Path, argument("A folder of masks, named like the cases.")],
    dataset: shared.Dataset,
    trained_on: Annotated[
        str | None, option("NAME|PATH|TEXT", "Default: the dataset itself, by cross-validation.")
    ] = None,
    split: shared.Split = "kfold",
    folds: Annotated[str | None, option("all|0,1", "Default: the folds that the folder has masks for.")] = None,
    labels: shared.Labels = None,
    pred_labels: shared.PredLabels = None,
    align: shared.Align = None,
    data_dir: shared.DataDir = None,
    workspace: shared.WorkspaceDir = None,
) -> None:
    """Put another tool's masks on the board, marked as external."""
    board, missing = benchkit.submit(
        name,
        predictions,
        dataset,
        trained_on=trained_on,
        split=split,
        folds=folds,
        labels=labels,
        pred_labels=pred_labels,
        align=align,
        data_dir=data_dir,
        workspace=workspace,
    )
    print_board(board)
    finish([f"{case} has no prediction." for case in missing])


def show(
    run: Annotated[Path, argument("A run's folder, as `benchkit status` lists them.")],
    case: Annotated[str, argument("One of its test cases, by id or pseudonym.")],
    out: Annotated[Path, option("FILE.png", "Also .pdf, .svg or .jpg.")],
    model: shared.Plugin = None,
    trust: shared.Trust = False,
) -> None:
    """Draw a test case against its reference. For cdanet, this shows every stage."""
    benchkit.show(run, case, out, model=model, trust=trust)
    tell([f"Wrote {out}."])
