"""Bringing MLflow up to date with the workspace. Doing it twice changes nothing."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from benchkit.common.csvs import csv_text
from benchkit.common.files import digest
from benchkit.common.progress import say
from benchkit.execute.status import state_of
from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.analysis.metrics import METRICS
from benchkit.leaderboards.analysis.scores import scores_frame
from benchkit.leaderboards.analysis.tables import Row, Table
from benchkit.plugins.options import publishable
from benchkit.store.entries import board_records, entries_of
from benchkit.store.run import RunFolder
from benchkit.store.workspace import Workspace
from benchkit.tracking.store import STATE_TAG, Store, key_name
from benchkit.training.history import read_history

LIVE_SECONDS = 10.0
SUMMARY = "row-"
STATUS = {"running": "RUNNING", "done": "FINISHED", "failed": "FAILED", "waiting": "KILLED"}

Point = tuple[str, float, int]


class Mirror:
    """MLflow never stops a run: after an error, live updates pause until the final sync."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.updated = 0.0
        self.paused = False

    def watch(self, runs: Sequence[RunFolder]) -> None:
        if runs and not self.paused and time.monotonic() - self.updated > LIVE_SECONDS:
            self.paused = not self._attempt(runs)
            self.updated = time.monotonic()

    def sync(self) -> bool:
        return self._attempt(None)

    def _attempt(self, only: Sequence[RunFolder] | None) -> bool:
        try:
            with self.workspace.lock("mlflow"):
                self._update(Store(self.workspace.root, self.workspace.record().id), only)
        except Exception as error:  # MLflow, requests and SQLAlchemy each raise their own kinds
            cause = str(error).partition("\n")[0][:160]
            say(f"MLflow is not up to date ({cause}). No result is lost; `benchkit sync` catches up.")
            return False
        return True

    def _update(self, store: Store, only: Sequence[RunFolder] | None) -> None:
        """Everything, or else the given jobs and those that have ended since the last look."""
        existing = store.runs()
        live = {key for key, run in existing.items() if run.info.status == "RUNNING"}
        for run in self.workspace.runs():
            if run.log.exists() and (only is None or run in only or _id(run) in live):
                _mirror_job(store, existing.get(_id(run)), run)
        if only is None:
            kept = set(map(_id, self.workspace.runs()))
            for removed in (key for key in existing if key not in kept and not key.startswith(SUMMARY)):
                store.delete(existing[removed])
            _mirror_rows(store, existing, Board(board_records(self.workspace)).tables)


def _id(run: RunFolder) -> str:
    return digest(run.path.parts[-3:])


def _mirror_job(store: Store, found: Any, run: RunFolder) -> None:
    entries = sorted(entries_of([run]), key=lambda stored: stored.entry.planned_at)
    entries = list({stored.evaluation: stored for stored in entries}.values())  # the newest for each test set
    status, history = STATUS[state_of(run, entries)[0]], read_history(run.history)
    state = digest(
        status,
        len(history),
        sorted(
            (stored.name, sorted(stored.scored()), [score.prediction for score in stored.scored().values()])
            for stored in entries
        ),
    )
    if found and found.data.tags.get(STATE_TAG) == state:
        return
    job, records = run.job(), [stored.record() for stored in entries]
    assert job is not None  # submitted masks have no log
    found = found or store.create("jobs", _id(run), f"{job.method.name} {job.train_set} {run.path.name}")
    params = job.model_dump(include={"train_set", "fold", "seed", "validation", "key"})
    params |= (records[0].entry.options if records else {}) | publishable(job.method.options)
    profile = job.task.profile
    params |= {
        "model": job.method.name,
        "version": job.method.version,
        "profile": profile.name,
        "budget": profile.budget,
    }
    points: list[Point] = [
        (key_name(point.stage, curve), getattr(point, curve), point.step)
        for point in history
        if point.slices > found.data.metrics.get(key_name(point.stage, "slices"), 0)
        for curve in ("loss", "learning_rate", "slices")
    ]
    for stored, record in zip(entries, records, strict=True):
        if len(record.scores):
            means = record.scores.groupby(["structure", "region", "metric"], observed=True)["value"].mean().dropna()
            points += [(key_name(stored.evaluation, *key), value, 0) for key, value in means.items()]
            store.attach(found, f"scores/{key_name(stored.evaluation)}.csv", csv_text(scores_frame([record])))
    points += [(key, value, 0) for record in records[:1] for key, value in record.entry.cost.items()]
    store.log(found, params, _changed(found, points))
    store.close(found, status, state)


def _mirror_rows(store: Store, existing: dict[str, Any], tables: list[Table]) -> None:
    """An experiment for each table, so that sorting a column compares only what may be compared."""
    shown = set()
    for table in tables:
        for row in table.ranked:
            identifier = SUMMARY + digest(table.id, row.name, row.entry.config)
            shown.add(identifier)
            points = list(_summary(table, row))
            found, state = existing.get(identifier), digest(points)
            if found and found.data.tags.get(STATE_TAG) == state:
                continue
            found = found or store.create(f"{table.title} [{table.id}]", identifier, row.name)
            conditions = table.conditions
            params = {
                "model": row.name,
                "config": row.entry.config,
                "kind": row.entry.kind,
                "folds": ",".join(table.folds),
            }
            params |= {
                "train_set": conditions.train.name,
                "test_set": conditions.test.name,
                "profile": conditions.profile,
            }
            store.log(found, row.entry.options | params, _changed(found, points))
            store.attach(found, "scores.csv", csv_text(scores_frame(row.records)))
            store.close(found, "FINISHED", state)
    for identifier, found in existing.items():
        if identifier.startswith(SUMMARY) and identifier not in shown:
            store.delete(found)


def _summary(table: Table, row: Row) -> Iterator[Point]:
    """Headline figures have bare names, such as `dsc`, so that they are easy to find among the columns."""
    for (structure, region, metric), value in table.means.loc[row.name].dropna().items():
        headline = (structure, region) == ("gland", "whole") and metric in METRICS
        yield key_name(metric) if headline else key_name(structure, region, metric), float(value), 0
    yield "rank", table.ranked.index(row) + 1, 0
    yield "patients", len(table.patients), 0
    yield from ((key, value, 0) for key, value in row.cost.items())


def _changed(found: Any, points: list[Point]) -> list[Point]:
    return [point for point in points if point[2] or found.data.metrics.get(point[0]) != point[1]]
