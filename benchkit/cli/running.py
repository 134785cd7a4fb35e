"""`run`, `status`, `sync` and `ui`."""

import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

import benchkit
from benchkit.cli import options as shared
from benchkit.cli.options import option
from benchkit.cli.output import finish, print_board, print_frame, print_lines, tell


def run(
    models: Annotated[str, option("all|NAME,...", "Names from `benchkit models`, or FILE.py:NAME, or MODULE:NAME.")],
    dataset: shared.Dataset,
    test_on: Annotated[str, option("NAME|PATH,...", "Other datasets to score the same fits on.")] = "",
    split: shared.Split = "kfold",
    folds: shared.Folds = None,
    seeds: Annotated[str, option("0,1", "A fit for each seed.")] = "0",
    validate: Annotated[
        bool, typer.Option("--validate", help="Score held-out training patients, off the board.")
    ] = False,
    profile: Annotated[str | None, option("quick|cpu|full", "Default: full with a GPU or --slurm, else cpu.")] = None,
    budget: Annotated[int | None, option("SLICES", "Training slices that each stage sees.")] = None,
    settings: Annotated[list[str] | None, option("MODEL.OPTION=VALUE", "May be repeated.", "--set")] = None,
    labels: shared.Labels = None,
    align: shared.Align = None,
    channels: shared.Channels = None,
    data_dir: shared.DataDir = None,
    workspace: shared.WorkspaceDir = None,
    devices: Annotated[
        str | None, option("cuda:0,cuda:1|cpu,cpu", "One job at a time on each. Default: all GPUs.")
    ] = None,
    slurm: Annotated[
        str | None, option("KEY=VALUE,...", "Submit to Slurm with these sbatch options, and return.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the jobs and run none.")] = False,
) -> None:
    """Train, predict and score, then print the leaderboard. The same command resumes."""
    # A comma starts a new option only before KEY=, so that partition=a,b stays whole.
    sbatch = None if slurm is None else shared.assignments(filter(None, re.split(r",(?=\s*[\w-]+=)", slurm)), "--slurm")
    result = benchkit.run(
        models,
        dataset,
        test_on=test_on,
        split=split,
        folds=folds,
        seeds=seeds,
        validate=validate,
        profile=profile,
        budget=budget,
        options=shared.assignments(settings or [], "--set"),
        labels=labels,
        align=align,
        channels=channels,
        data_dir=data_dir,
        workspace=workspace,
        devices=devices,
        slurm=sbatch,
        dry_run=dry_run,
    )
    if dry_run:
        print_frame(result.jobs.drop(columns="folder"))
        tell([f"{(result.jobs['state'] != 'done').sum()} of {len(result.jobs)} jobs would run."])
    print_board(result.board)
    finish(result.failures)


def status(workspace: shared.WorkspaceDir = None) -> None:
    """Show which jobs are done, running, failed and waiting."""
    jobs = benchkit.status(workspace)
    folders = jobs["folder"].str.removeprefix(f"{Path.cwd()}/")
    print_lines(jobs[["state", "profile"]].assign(folder=folders.map(shlex.quote), detail=jobs["detail"]))
    tell([", ".join(f"{(jobs['state'] == state).sum()} {state}" for state in ("done", "running", "failed", "waiting"))])


def sync(workspace: shared.WorkspaceDir = None) -> None:
    """Bring MLflow up to date. Whatever is missing is rebuilt from the workspace."""
    if not benchkit.sync(workspace):
        raise typer.Exit(1)
    tell(["MLflow is up to date."])


def ui(workspace: shared.WorkspaceDir = None, port: Annotated[int, option("NUMBER", "On 127.0.0.1.")] = 5000) -> None:
    """Open MLflow's web interface, on this machine only."""
    from benchkit.store.workspace import Workspace
    from benchkit.tracking.ui import serve

    serve(Workspace.at(workspace).existing(), port)
