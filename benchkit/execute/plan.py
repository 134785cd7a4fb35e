"""From a request to a list of jobs. Everything that can be wrong with the input shows here."""

import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from benchkit.common.errors import InputError
from benchkit.common.files import digest, safe_name, write_json
from benchkit.common.progress import say
from benchkit.data.cohort.cohort import Cohort
from benchkit.data.cohort.splits import Fold, Split, make_split, validation_fold
from benchkit.data.cohort.targets import Target, outside_target
from benchkit.data.dataset import sites_of
from benchkit.data.labels import GLAND, UNNAMED
from benchkit.data.opening import open_datasets
from benchkit.execute.job import Evaluation, Job
from benchkit.metrics import METRICS_VERSION
from benchkit.metrics.suite import shared_classes, structures_of
from benchkit.plugins.method import Task
from benchkit.plugins.model import Model, assignments
from benchkit.plugins.registry import select_models
from benchkit.plugins.trust import remember
from benchkit.store.entries import StoredEntry
from benchkit.store.results import Conditions, Entry
from benchkit.store.workspace import RUN_FORMAT, Workspace
from benchkit.study.study import Request
from benchkit.training import TRAINER_VERSION


@dataclass(frozen=True)
class PlannedJob:
    job: Job
    model: Model
    description: dict[str, Any]
    entries: list[StoredEntry]


@dataclass(frozen=True)
class Plan:
    jobs: list[PlannedJob]
    targets: list[Target]
    broken: list[str]  # a message for each plugin that cannot be imported

    def save(self, workspace: Workspace) -> None:
        workspace.create()
        with workspace.lock("plan"):
            for target in self.targets:
                target.cohort.register(workspace)
            for planned in self.jobs:
                remember(planned.model)
                write_json(planned.job.run.job_file, planned.description)
                for entry in planned.entries:
                    entry.save()


def make_plan(request: Request, workspace: Workspace, cache: Path | None) -> Plan:
    if request.validate and request.test_on:
        raise InputError("--validate is for tuning, so it does not look at other test sets. Drop --test-on.")
    models, broken = select_models(request.models, request.settings)
    datasets = open_datasets([request.dataset, *request.test_on], request.reading, cache)
    train, *others = (Cohort.of(dataset, cache) for dataset in datasets)
    split = make_split(request.split, train.dataset.cases, train.groups)
    folds = split.select(request.folds, request.profile.all_folds)
    targets = [Target(train)]
    for other in others:
        if all(other.info.digest != target.cohort.info.digest for target in targets):
            if any(other.dataset.name == target.cohort.dataset.name for target in targets):
                other = other.renamed(f"{other.dataset.name}-{other.info.digest[:6]}")
            targets.append(outside_target(other, train, cache))
    for target in targets:
        for note in target.cohort.info.notes:
            say(f"{target.cohort.dataset.name}: {note}")
    planner = _Planner(request, workspace, split, folds, targets, time.time())
    seeds = dict.fromkeys(request.seeds)
    return Plan(
        [planner.job(model, fold, seed) for seed in seeds for fold in folds for model in models], targets, broken
    )


@dataclass(frozen=True)
class _Planner:
    request: Request
    workspace: Workspace
    split: Split
    folds: tuple[Fold, ...]
    targets: list[Target]
    now: float

    @property
    def train(self) -> Cohort:
        return self.targets[0].cohort

    @property
    def asked(self) -> tuple[str, ...]:
        return tuple(fold.name for fold in self.folds)

    def job(self, model: Model, fold: Fold, seed: int) -> PlannedJob:
        dataset, validate = self.train.dataset, self.request.validate
        if validate:
            fold = validation_fold(fold, dataset.cases, self.train.groups)
        # Ordered by content, so that renaming a case changes nothing.
        cases = tuple(sorted(self.train.cases(fold.train), key=lambda case: case.digest))
        task = Task(self.request.profile, dataset.channels, dataset.labels.classes)
        covered = {
            "method": model.fit_identity,
            "task": asdict(task),
            "cases": [case.digest for case in cases],
            "seed": seed,
            "trainer": TRAINER_VERSION,
        }
        key, name = digest(covered), f"val{fold.name}" if validate else fold.name
        run = self.workspace.run(model.name, dataset.name, name, seed, key)
        evaluations = tuple(self._evaluation(model, key, fold, target) for target in self.targets)
        entries = [
            StoredEntry(
                run,
                self._entry(model, fold, seed, target, evaluation),
                evaluation.name,
                {target.cohort.published_ids[case.id]: evaluation.score_id(case) for case in evaluation.cases},
                (self.train.location, target.cohort.location),
            )
            for target, evaluation in zip(self.targets, evaluations, strict=True)
        ]
        title = f"{model.label}, {'validation of ' * validate}fold {fold.name}, seed {seed}"
        method = (model.spec, model.settings, model.config)
        job = Job(title, run.path, self.workspace.cache, *method, task, seed, cases, evaluations)
        about = {"format": RUN_FORMAT, "key": key, "spec": model.spec, "train_set": dataset.name, "fold": name}
        return PlannedJob(job, model, about | {"validation": validate} | covered, entries)

    def _evaluation(self, model: Model, fit_key: str, fold: Fold, target: Target) -> Evaluation:
        test = target.cohort
        classes = shared_classes(self.train.dataset.labels.classes, test.dataset.labels.classes)
        return Evaluation(
            safe_name(test.dataset.name) + _variant(model),
            digest(fit_key, model.inference_options),
            test.cases(fold.test) if target.cases is None else target.cases,
            GLAND if classes == UNNAMED and test is not self.train else classes,  # label 1 may be another zone there
        )

    def _entry(self, model: Model, fold: Fold, seed: int, target: Target, evaluation: Evaluation) -> Entry:
        conditions = self._conditions(target.cohort, evaluation.classes)
        outside = "" if target.cohort is self.train else target.cohort.dataset.name
        return Entry(
            model=model.label,
            method=digest(model.config, TRAINER_VERSION)[:8],
            config=f"{model.config}-{digest(conditions.training_key, TRAINER_VERSION)[:6]}",
            conditions=conditions,
            fold=fold.name,
            seed=seed,
            asked=(self.asked,),
            cases=tuple(target.cohort.published[case.id] for case in evaluation.cases),
            left_out=target.left_out,
            train_sites=sites_of(self.train.cases(fold.train)),
            options=model.options,
            advantages=model.method.advantages(self.request.profile),
            citation=model.method.citation,
            command=self.request.command(model, self.train.dataset.name, outside, self.split.kind, self.asked),
            planned_at=self.now,
        )

    def _conditions(self, test: Cohort, classes: tuple[str, ...]) -> Conditions:
        return Conditions(
            train=self.train.info,
            test=test.info,
            split="validation" if self.request.validate else self.split.kind,
            split_digest=self.train.split_digest(self.split),
            profile=self.request.profile.name,
            budget=self.request.profile.budget,
            structures=structures_of(classes),
            metrics_version=METRICS_VERSION,
        )


def _variant(model: Model) -> str:
    changes = {name: value for name, value in model.changes.items() if name in model.inference_options}
    return f"+{safe_name(','.join(assignments(changes)))}" if changes else ""
