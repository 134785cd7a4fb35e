"""Scoring a submission, and storing it as a row."""

import time
from collections.abc import Sequence

from benchkit.common.errors import InputError, counted, raise_problems, some
from benchkit.common.files import digest, file_digest, safe_name
from benchkit.common.parallel import in_parallel
from benchkit.common.progress import say
from benchkit.common.records import write_record
from benchkit.data.dataset import Case
from benchkit.data.formats.io import write_volume
from benchkit.execute.submission import Submission
from benchkit.metrics import METRICS_VERSION
from benchkit.metrics.predictions import MaskFacts, read_prediction, settle
from benchkit.metrics.suite import Score, score_case, structures_of
from benchkit.store.datasets import register
from benchkit.store.entries import StoredEntry, entry_name
from benchkit.store.records import ScoreRecord, SubmissionRecord
from benchkit.store.results import Conditions, Entry
from benchkit.store.workspace import Workspace


def store_submission(submission: Submission, workspace: Workspace) -> list[StoredEntry]:
    """Score the masks and store the row. Nothing is stored if any mask is unusable."""
    cohort = submission.target.cohort
    cases = [case for fold in submission.folds.values() for case in fold if case.id in submission.masks]
    scores, classes = _score(submission, cases)
    conditions = Conditions(
        train=submission.train,
        test=cohort.info,
        split=submission.split[0],
        split_digest=submission.split[1],
        profile=submission.kind,
        budget=0,
        structures=structures_of(classes),
        metrics_version=METRICS_VERSION,
    )
    content = sorted(file_digest(path) for path in submission.masks.values() if path.is_file())
    method = digest(content, str(submission.labels), submission.align, list(scores.values()))[:8]
    workspace.raise_format()
    register(cohort, workspace)
    entries, now = [], time.time()
    for fold, members in submission.folds.items():
        entry = Entry(
            model=submission.name,
            method=method,
            config=f"{method}-{digest(conditions.training_key)[:6]}",
            kind=submission.kind,
            conditions=conditions,
            fold=fold,
            asked=(tuple(submission.folds),),
            cases=tuple(cohort.published[case.id] for case in members),
            left_out=submission.target.left_out,
            train_sites=submission.train_sites,
            command=submission.command,
            planned_at=now,
        )
        run = workspace.run(submission.name, submission.train.name, fold, 0, digest(method, conditions.key))
        ids = {cohort.published_ids[case.id]: digest(case.id) for case in members}
        locations = (submission.train.name, cohort.location)
        stored = StoredEntry(run, entry_name(entry), entry, safe_name(cohort.dataset.name), ids, locations)
        results = {digest(case.id): ScoreRecord(scores=scores[case.id]) for case in members if case.id in scores}
        if submission.kind == "external":
            _keep_masks(submission, stored, [case for case in members if case.id in scores])
        run.write_scores(stored.evaluation, results)
        stored.save()
        write_record(run.job_file, SubmissionRecord(kind=submission.kind, fold=fold))
        entries.append(stored)
    return entries


def _keep_masks(submission: Submission, stored: StoredEntry, cases: Sequence[Case]) -> None:
    """In our numbering and on the reference's grid, for the board's overlays."""

    def keep(case: Case) -> None:
        _, reference = case.read()
        labels, _ = read_prediction(
            submission.masks[case.id], reference, submission.labels or case.labels, submission.align
        )
        write_volume(reference.with_array(labels), stored.run.mask(stored.evaluation, case.id))

    list(in_parallel(keep, cases, "Storing masks"))


def _score(submission: Submission, cases: Sequence[Case]) -> tuple[dict[str, list[Score]], tuple[str, ...]]:
    labels = submission.target.cohort.dataset.labels

    def score(case: Case) -> tuple[MaskFacts, list[Score]] | str:
        _, reference = case.read()
        try:
            path, align = submission.masks[case.id], submission.align
            prediction, facts = read_prediction(path, reference, submission.labels or labels, align)
        except InputError as error:
            return str(error)
        return facts, score_case(prediction, reference.array, reference.spacing, labels.classes)

    outcomes = list(in_parallel(score, cases, f"Scoring {submission.name}"))
    scored = {case.id: outcome for case, outcome in zip(cases, outcomes, strict=True) if not isinstance(outcome, str)}
    masks = [facts for facts, _ in scored.values()]
    classes, problems = settle(masks, submission.labels, labels, labels)
    raise_problems(submission.name, [outcome for outcome in outcomes if isinstance(outcome, str)] + problems)
    if resampled := [mask.path.name for mask in masks if mask.resampled]:
        say(f"Resampled {counted(len(resampled), 'mask')} to the reference's grid: {some(resampled)}.")
    for mask in masks:
        for doubt in mask.doubts:
            say(f"{mask.path.name}: {doubt}.")
    structures = structures_of(classes)
    return {case: [s for s in found if s.structure in structures] for case, (_, found) in scored.items()}, classes
