"""Rows that average their members' stored probabilities. They train nothing and need no torch."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from benchkit.common.files import digest
from benchkit.common.parallel import in_parallel
from benchkit.common.records import write_record
from benchkit.data.dataset import Case
from benchkit.execute.job import Evaluation
from benchkit.execute.plan import PlannedJob, Planner
from benchkit.execute.replay import command_for, replay_of
from benchkit.metrics.suite import score_case
from benchkit.plugins.row import Row
from benchkit.store.entries import StoredEntry, entry_name
from benchkit.store.predictions import read_prediction, write_prediction
from benchkit.store.records import EnsembleRecord, FitRecord, Member, ScoreRecord
from benchkit.store.results import Entry
from benchkit.store.run import RunFolder
from benchkit.training.confidence import confidence
from benchkit.training.prediction import averaged


def store_ensembles(planner: Planner) -> tuple[list[StoredEntry], list[str]]:
    """The entries of the ensembles whose members are all done, and the names of the others."""
    entries, waiting = [], []
    for rows in planner.prepared.ensembles:
        validation = planner.prepared.study.validate
        fits = [[planner.job(row, fold, seed, validation) for row in rows] for fold, seed in planner.fits()]
        if all(member.job.is_done() for members in fits for member in members):
            entries += [stored for members in fits for stored in _store(members, planner)]
        else:
            waiting.append(_label(rows))
    return entries, waiting


def _label(rows: Sequence[Row]) -> str:
    return "+".join(row.label for row in rows)


def _store(members: list[PlannedJob], planner: Planner) -> list[StoredEntry]:
    first, workspace = members[0].record, planner.workspace
    fits = [fit for member in members if (fit := member.job.run.fit())]
    key = digest([(one.record.key, one.row.inference, fit.digests) for one, fit in zip(members, fits, strict=True)])
    run = workspace.run("+".join(one.row.plugin.name for one in members), first.train_set, first.fold, first.seed, key)
    run.path.mkdir(parents=True, exist_ok=True)
    entries = []
    with run.lock():
        listed = [
            Member(folder=os.path.relpath(one.job.folder, run.path), inference=one.row.inference, fit=fit.digests)
            for one, fit in zip(members, fits, strict=True)
        ]
        write_record(
            run.job_file, EnsembleRecord(fold=first.fold, seed=first.seed, validation=first.validation, members=listed)
        )
        write_record(run.fit_file, _summed(fits))
        for index, own in enumerate(members[0].job.evaluations):
            evaluation, model = replace(own, fit=key, options={}), members[0].entries[index]
            entry = _entry(members, index, planner)
            ids = dict(zip(model.score_ids, map(evaluation.score_key, evaluation.cases), strict=True))
            entries.append(StoredEntry(run, entry_name(entry), entry, evaluation.name, ids, model.locations))
            entries[-1].save()
            if cases := evaluation.unscored(run):
                work = partial(_score, run, evaluation, members, index)
                found = zip(map(evaluation.score_key, cases), list(in_parallel(work, cases, entry.model)), strict=True)
                run.write_scores(evaluation.name, run.read_scores(evaluation.name) | dict(found))
    return entries


def _summed(fits: list[FitRecord]) -> FitRecord:
    """The members train one after another, so memory is the one cost that does not add up."""
    names = [name for name in fits[0].cost if all(name in fit.cost for fit in fits)]
    cost = {name: (max if name == "peak_memory_mb" else sum)(fit.cost[name] for fit in fits) for name in names}
    return FitRecord(cost=cost, stages={}, environment=fits[0].environment, files={})


def _entry(members: list[PlannedJob], index: int, planner: Planner) -> Entry:
    rows, entries = [one.row for one in members], [one.entries[index].entry for one in members]
    target, revisions = planner.prepared.targets[index], list(map(planner.revision, rows))
    return entries[0].model_copy(
        update={
            "model": _label(rows),
            "origin": " ".join(entry.origin for entry in entries if entry.origin),
            "method": digest([entry.method for entry in entries], revisions)[:8],
            "config": f"{digest([row.config for row in rows], revisions)[:8]}-{entries[0].config.partition('-')[2]}",
            "options": {},
            "member_recipes": tuple(entry.recipes for entry in entries[1:]),
            "advantages": ("ensemble", *(mark for entry in entries for mark in entry.advantages)),
            "citation": "; ".join(dict.fromkeys(entry.citation for entry in entries if entry.citation)),
            "command": command_for(planner.prepared, rows, target, together=True),
            "replay": replay_of(planner.prepared, rows, target, together=True),
        }
    )


def _score(run: RunFolder, evaluation: Evaluation, members: list[PlannedJob], index: int, case: Case) -> ScoreRecord:
    masks = [one.job.run.mask(one.job.evaluations[index].name, case.id) for one in members]
    seconds = sum(record.seconds for mask in masks if (record := run.prediction(mask)))
    found = averaged(list(map(read_prediction, masks)), [one.row.recipe for one in members])
    scan, reference = case.read()
    path, estimates = run.mask(evaluation.name, case.id), confidence(found, scan, members[0].record.task.structures)
    record = write_prediction(path, scan, found, evaluation.predict_key(case), seconds, estimates)
    return ScoreRecord.of(
        record, path, score_case(found.labels, reference.array, reference.spacing, evaluation.classes)
    )
