"""Rows that were not trained here: another tool's masks, and a dataset's second reader."""

import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from benchkit.data.dataset import Case
from benchkit.data.io import write_volume
from benchkit.data.labels import LabelMap
from benchkit.data.opening import NAMES, Reading, open_datasets
from benchkit.data.pairing import match, volumes_in
from benchkit.data.splits import make_split
from benchkit.errors import InputError, raise_problems, some
from benchkit.files import digest, file_digest, safe_name, write_json
from benchkit.metrics import METRICS_VERSION
from benchkit.metrics.predictions import MaskFacts, read_prediction, settle
from benchkit.metrics.suite import Score, score_case
from benchkit.plugins.registry import installed
from benchkit.progress import in_parallel, say
from benchkit.runs.cohort import Cohort
from benchkit.runs.entries import StoredEntry
from benchkit.runs.job import mask_path
from benchkit.runs.plan import Target, outside_target
from benchkit.runs.workspace import RUN_FORMAT, Workspace
from leaderboards.records import Conditions, DataInfo, Entry

SECOND_READER = "second reader"


@dataclass(frozen=True)
class Submission:
    name: str
    kind: Literal["external", "reader"]
    target: Target
    train: DataInfo
    folds: Mapping[str, Sequence[Case]]
    masks: Mapping[str, Path]
    split: tuple[str, str] = ("none", "")  # its kind and digest
    labels: LabelMap | None = None
    align: str | None = None
    train_sites: tuple[str, ...] = ()
    command: str = ""


def prepare_submission(
    name: str,
    predictions: Path,
    dataset: str | Path,
    trained_on: str | Path | None,
    split: str,
    folds: Sequence[str] | None,
    reading: Reading,
    pred_labels: str | None,
    cache: Path,
) -> Submission:
    if not name.strip() or name in (*installed(), SECOND_READER):
        raise InputError(f"'{name}' cannot name a submission: it is empty or taken by a model.")
    files = volumes_in(predictions)
    openable = trained_on is not None and _names_a_dataset(str(trained_on))
    specs = [dataset, trained_on] if trained_on and openable else [dataset]
    cohorts = [Cohort.of(opened, cache) for opened in open_datasets(specs, reading, cache)]
    test, train = cohorts[0], cohorts[-1]
    masks, problems = match([case.id for case in test.dataset.cases], files)
    raise_problems(str(predictions), problems)
    if not masks:
        raise InputError(f"No file in {predictions} is named like a case, such as {test.dataset.cases[0].id}.")

    info, target, layout = train.info, Target(test, test.dataset.cases), ("none", "")
    sites: tuple[str, ...] = ()
    if trained_on is not None and not openable:
        info = DataInfo(name=str(trained_on), digest=digest(trained_on), notes=("Not checked for shared scans.",))
    elif train.info.digest != test.info.digest:
        target = outside_target(test, train, cache)
        sites = tuple(sorted({case.site for case in train.dataset.cases if case.site}))
    if info.digest == test.info.digest:
        made = make_split(split, test.dataset.cases, test.groups)
        touched = [fold.name for fold in made.folds if masks.keys() & set(fold.test)]
        chosen = {fold.name: test.cases(fold.test) for fold in made.select(folds or touched, all_by_default=True)}
        layout = (made.kind, test.split_digest(made))
    else:
        chosen = {"all": target.cases or ()}
    words = ["benchkit", "submit", name, "PREDICTIONS", "--dataset", test.dataset.name, "--trained-on", info.name]
    labels = LabelMap.parse(pred_labels) if pred_labels else None
    return Submission(
        name, "external", target, info, chosen, masks, layout, labels, reading.align, sites, shlex.join(words)
    )


def _names_a_dataset(text: str) -> bool:
    """Also when mistyped, so that a slip is refused and does not skip the check for shared scans."""
    return "/" in text or Path(text).exists() or bool(get_close_matches(text.lower(), NAMES, cutoff=0.8))


def second_reader(cohort: Cohort) -> Submission | None:
    cases = cohort.dataset.cases
    masks = {case.id: case.files.second_label for case in cases if case.files.second_label}
    if not masks:
        return None
    nobody = DataInfo(name="none", digest="")
    return Submission(
        SECOND_READER, "reader", Target(cohort), nobody, {"all": cases}, masks, labels=cohort.dataset.labels
    )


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
        structures=tuple(dict.fromkeys(("gland", *classes))),
        metrics_version=METRICS_VERSION,
    )
    content = sorted(file_digest(path) for path in submission.masks.values() if path.is_file())
    method = digest(content, str(submission.labels), submission.align, list(scores.values()))[:8]
    workspace.create()
    cohort.register(workspace)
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
        stored = StoredEntry(run, entry, safe_name(cohort.dataset.name), ids, (submission.train.name, cohort.location))
        results = {digest(case.id): {"scores": scores[case.id]} for case in members if case.id in scores}
        if submission.kind == "external":
            _keep_masks(submission, stored, [case for case in members if case.id in scores])
        write_json(run.scores_file(stored.evaluation), results, indent=None)
        stored.save()
        write_json(run.job_file, {"format": RUN_FORMAT, "kind": submission.kind, "fold": fold})
        entries.append(stored)
    return entries


def _keep_masks(submission: Submission, stored: StoredEntry, cases: Sequence[Case]) -> None:
    """In our numbering and on the reference's grid, for the board's overlays."""

    def keep(case: Case) -> None:
        _, reference = case.read()
        labels, _ = read_prediction(
            submission.masks[case.id], reference, submission.labels or case.labels, submission.align
        )
        write_volume(reference.with_array(labels), mask_path(stored.run, stored.evaluation, case))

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
        say(f"{len(resampled)} masks were resampled to their reference's grid: {some(resampled)}.")
    structures = ("gland", *classes)
    return {case: [s for s in found if s.structure in structures] for case, (_, found) in scored.items()}, classes
