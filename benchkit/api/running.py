"""Running a benchmark, and looking after its workspace."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from benchkit.api import Names, as_list
from benchkit.common.errors import InputError, counted
from benchkit.common.progress import say
from benchkit.data.opening import Reading
from benchkit.execute import slurm as cluster
from benchkit.execute.external import store_submission
from benchkit.execute.launch import choose_devices, run_locally
from benchkit.execute.plan import Plan, make_plan
from benchkit.execute.status import job_table
from benchkit.execute.submission import second_reader
from benchkit.leaderboards.analysis.board import Board
from benchkit.store.entries import current_entries
from benchkit.store.workspace import Workspace
from benchkit.study.profiles import get_profile
from benchkit.study.study import Request
from benchkit.tracking.mirror import Mirror


@dataclass(frozen=True)
class RunResult:
    jobs: pd.DataFrame  # each job's state and folder
    board: Board  # the tables of this run, with any earlier rows that belong in them
    failures: list[str]

    @property
    def leaderboard(self) -> pd.DataFrame:
        return self.board.leaderboard

    @property
    def scores(self) -> pd.DataFrame:
        return self.board.scores


def run(
    models: Names,
    dataset: str | Path,
    *,
    test_on: Names = (),
    split: str | Path = "kfold",
    folds: Names | None = None,
    seeds: Names = 0,
    validate: bool = False,
    profile: str | None = None,
    budget: int | None = None,
    options: Mapping[str, Any] | None = None,
    labels: str | None = None,
    align: str | None = None,
    channels: Names | None = None,
    data_dir: str | Path | None = None,
    workspace: str | Path | None = None,
    devices: Names | None = None,
    slurm: Mapping[str, str] | None = None,
    dry_run: bool = False,
    mlflow: bool = True,
) -> RunResult:
    """Fit, predict and score whatever is not already stored. `options` maps "MODEL.OPTION" to a value."""
    space = Workspace.at(workspace)
    if not all(seed.isdecimal() for seed in as_list(seeds) or [""]):
        raise InputError("--seeds takes whole numbers from 0, as in 0,1.")
    if slurm is not None and devices:
        raise InputError("--devices is for this machine and --slurm for a cluster. Give one of them.")
    parameters = None if slurm is None else cluster.sbatch_parameters(slurm)
    if parameters and not dry_run:
        cluster.require_slurm()
    if profile is None:
        profile = "full" if parameters or choose_devices(as_list(devices))[0] != "cpu" else "cpu"
    elif devices:
        choose_devices(as_list(devices))
    request = Request(
        models=as_list(models),
        dataset=dataset,
        profile=get_profile(profile, budget),
        test_on=as_list(test_on),
        split=str(split),
        folds=None if folds is None else as_list(folds),
        seeds=[int(seed) for seed in as_list(seeds)],
        validate=validate,
        settings=options or {},
        reading=Reading(data_dir, labels, align, as_list(channels)),
    )
    plan = make_plan(request, space, None if dry_run and not space.exists() else space.cache)
    for message in plan.broken:
        say(message)
    entries = [stored for planned in plan.jobs for stored in planned.entries]
    if dry_run:
        return RunResult(job_table(entries), Board([]), plan.broken)

    pending = [planned for planned in plan.jobs if not planned.job.is_done()]
    for model in {p.model.name: p.model for p in pending if not p.job.run.is_fitted()}.values():
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # libraries' notes to each other
            model.method.prepare(request.profile)
    readers = [second_reader(target.cohort) for target in plan.targets if not validate]
    for reader in filter(None, readers):
        store_submission(reader, space)
    plan.save(space)
    jobs, mirror, failures = [planned.job for planned in pending], Mirror(space), {}
    say(f"{counted(len(plan.jobs), 'job')}, {len(plan.jobs) - len(jobs)} already done. Profile: {profile}.")
    if parameters:
        submitted = cluster.submit(jobs, parameters, space)
        say(f"Submitted {len(submitted)} jobs; {len(jobs) - len(submitted)} are already live. See `benchkit status`.")
    elif jobs:
        watch = (lambda live: mirror.watch([job.run for job in live])) if mlflow else (lambda live: None)
        failures = run_locally(jobs, choose_devices(as_list(devices)), watch)
    if mlflow:
        mirror.sync()
    messages = [f"{job.title}: {cause}. Its log is {job.run.log}" for job, cause in failures.items()]
    return RunResult(
        job_table(entries), Board([]) if parameters and jobs else _board(plan, space), plan.broken + messages
    )


def _board(plan: Plan, workspace: Workspace) -> Board:
    ours = {(stored.entry.conditions.key, stored.entry.fold) for job in plan.jobs for stored in job.entries}
    board = Board(
        stored.record()
        for stored in current_entries(workspace)
        if stored.entry.kind != "trained" or (stored.entry.conditions.key, stored.entry.fold) in ours
    )
    board.tables = [t for t in board.tables if {(t.conditions.key, fold) for fold in t.folds} <= ours]
    return board


def status(workspace: str | Path | None = None, *, mlflow: bool = True) -> pd.DataFrame:
    """Each job's state. Also mirrors to MLflow what cluster jobs have written."""
    space = Workspace.at(workspace).existing()
    if mlflow:
        Mirror(space).sync()
    return job_table(current_entries(space))


def sync(workspace: str | Path | None = None) -> bool:
    """Bring MLflow up to date with the workspace, rebuilding what is missing. Returns whether it worked."""
    return Mirror(Workspace.at(workspace).existing()).sync()
