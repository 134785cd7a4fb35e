"""From a request to a list of jobs. Everything that can be wrong with the input shows here."""

import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from benchkit.data.dataset import Case
from benchkit.data.labels import GLAND, UNNAMED
from benchkit.data.opening import Reading, open_datasets
from benchkit.data.splits import Fold, Split, make_split, validation_fold
from benchkit.errors import InputError, some
from benchkit.files import digest, safe_name, write_json
from benchkit.method import Task
from benchkit.metrics import METRICS_VERSION
from benchkit.metrics.suite import shared_classes
from benchkit.plugins.model import Model, assignments
from benchkit.plugins.registry import remember, select_models
from benchkit.profiles import Profile
from benchkit.progress import say
from benchkit.runs.cohort import Cohort
from benchkit.runs.entries import StoredEntry
from benchkit.runs.job import Evaluation, Job
from benchkit.runs.workspace import RUN_FORMAT, Workspace
from benchkit.training import TRAINER_VERSION
from leaderboards.records import Conditions, Entry


@dataclass(frozen=True)
class Request:
    models: Sequence[str]
    dataset: str | Path
    profile: Profile
    test_on: Sequence[str | Path] = ()
    split: str = "kfold"
    folds: Sequence[str] | None = None
    seeds: Sequence[int] = (0,)
    validate: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)
    reading: Reading = field(default_factory=Reading)


@dataclass(frozen=True)
class Target:
    """A test set. An outside one has fixed cases; the training set's are each fold's own."""

    cohort: Cohort
    cases: tuple[Case, ...] | None = None
    left_out: tuple[str, ...] = ()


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


def outside_target(test: Cohort, train: Cohort, cache: Path | None) -> Target:
    leaking = test.leaking(train, cache)
    kept = tuple(case for case in test.dataset.cases if case.id not in leaking)
    if leaking:
        say(
            f"{test.dataset.name}: {len(leaking)} of {len(test.dataset.cases)} scans are left out, because they "
            f"or their patients are also in {train.dataset.name}: {some(leaking, 12)}."
            + ("" if kept else " Nothing is left to score.")
        )
    return Target(test, kept, tuple(test.published_ids[case] for case in leaking))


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
        return Entry(
            model=model.label,
            method=digest(model.config, TRAINER_VERSION)[:8],
            config=f"{model.config}-{digest(conditions.training_key, TRAINER_VERSION)[:6]}",
            conditions=conditions,
            fold=fold.name,
            seed=seed,
            asked=(tuple(chosen.name for chosen in self.folds),),
            cases=tuple(target.cohort.published[case.id] for case in evaluation.cases),
            left_out=target.left_out,
            train_sites=tuple(sorted({case.site for case in self.train.cases(fold.train) if case.site})),
            options=model.options,
            advantages=model.method.advantages(self.request.profile),
            citation=model.method.citation,
            command=self._command(model, target.cohort),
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
            structures=tuple(dict.fromkeys(("gland", *classes))),
            metrics_version=METRICS_VERSION,
        )

    def _command(self, model: Model, test: Cohort) -> str:
        """The command that gives this row, with names where the user gave paths."""
        request = self.request
        words = ["benchkit", "run", "--models", Path(model.spec).name, "--dataset", self.train.dataset.name]
        words += ["--test-on", test.dataset.name] if test is not self.train else []
        words += ["--profile", request.profile.name, "--budget", str(request.profile.budget)]
        words += ["--split", "FILE" if self.split.kind == "file" else self.split.kind]
        words += ["--folds", ",".join(fold.name for fold in self.folds), "--seeds", ",".join(map(str, request.seeds))]
        words += ["--labels", request.reading.labels] if request.reading.labels else []
        words += ["--align", request.reading.align] if request.reading.align else []
        words += ["--channels", ",".join(request.reading.channels)] if request.reading.channels else []
        words += [word for change in assignments(model.changes) for word in ("--set", f"{model.name}.{change}")]
        return shlex.join(words)


def _variant(model: Model) -> str:
    changes = {name: value for name, value in model.changes.items() if name in model.inference_options}
    return f"+{safe_name(','.join(assignments(changes)))}" if changes else ""
