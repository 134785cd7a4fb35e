"""From a prepared study to jobs, and to the entries that their scores will fill."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from benchkit.common.files import digest, safe_name
from benchkit.common.records import write_record
from benchkit.data.cohort.cohort import Cohort
from benchkit.data.cohort.splits import Fold, validation_fold
from benchkit.data.cohort.targets import Target
from benchkit.data.dataset import sites_of
from benchkit.data.labels import GLAND, UNNAMED
from benchkit.execute.job import Evaluation, Job
from benchkit.execute.preparation import Prepared
from benchkit.execute.replay import command_for, replay_of
from benchkit.metrics import METRICS_VERSION
from benchkit.metrics.suite import shared_classes, structures_of
from benchkit.plugins.options import assignments, publishable
from benchkit.plugins.registry import origin_of
from benchkit.plugins.row import Row
from benchkit.plugins.trust import remember
from benchkit.store.datasets import register
from benchkit.store.entries import StoredEntry, entries_of, entry_name
from benchkit.store.records import JobRecord
from benchkit.store.results import Conditions, Entry, Recipes
from benchkit.store.revisions import current_revision
from benchkit.store.run import RunFolder
from benchkit.store.workspace import Workspace
from benchkit.study.keys import FitSpec, key
from benchkit.study.presets import RecipeChoice
from benchkit.training import trainer_digest


@dataclass(frozen=True)
class Listed:
    """How a fit stands on the board: as its own row, or as the choice of a tuned one."""

    label: str
    config: str
    rows: Sequence[Row]  # all that it takes to make it again


@dataclass(frozen=True)
class PlannedJob:
    job: Job
    row: Row
    record: JobRecord
    entries: list[StoredEntry]


@dataclass(frozen=True)
class Planner:
    prepared: Prepared
    workspace: Workspace
    now: float = field(default_factory=time.time)
    _revisions: dict[Row, int] = field(default_factory=dict)

    def jobs(self, rows: Sequence[Row], validation: bool) -> list[PlannedJob]:
        return [self.job(row, fold, seed, validation) for fold, seed in self.fits() for row in rows]

    def fits(self) -> list[tuple[Fold, int]]:
        return [(fold, seed) for seed in self.prepared.study.seeds for fold in self.prepared.folds]

    def revision(self, row: Row) -> int:
        if row not in self._revisions:
            self._revisions[row] = current_revision(row, self.workspace)
        return self._revisions[row]

    def job(self, row: Row, fold: Fold, seed: int, validation: bool, listed: Listed | None = None) -> PlannedJob:
        prepared, train = self.prepared, self.prepared.train
        if validation:
            fold = validation_fold(fold, train.dataset.cases, train.groups)
        # Ordered by content, so that renaming a case changes nothing.
        cases = tuple(sorted(train.cases(fold.train), key=lambda case: case.digest))
        fit = FitSpec(
            method=row.training,
            task=prepared.task,
            cases=tuple(case.digest for case in cases),
            seed=seed,
            trainer=trainer_digest(),
            revision=self.revision(row),
            deterministic=prepared.study.deterministic,
        )
        name = f"val{fold.name}" if validation else fold.name
        run = self.workspace.run(row.plugin.name, train.dataset.name, name, seed, key(fit))
        evaluations, entries = [], []
        for target in prepared.targets[:1] if validation else prepared.targets:
            evaluations.append(evaluation := self._evaluation(row, run, key(fit), fold, target))
            entry = self._entry(row, listed, fold, seed, target, evaluation, validation)
            ids = {target.cohort.published_ids[case.id]: evaluation.score_key(case) for case in evaluation.cases}
            locations = (train.location, target.cohort.location)
            entries.append(StoredEntry(run, entry_name(entry), entry, evaluation.name, ids, locations))
        title = f"{row.label}, {'validation of fold' if validation else 'fold'} {fold.name}, seed {seed}"
        record = JobRecord(
            **dict(fit),
            key=key(fit),
            spec=row.plugin.spec,
            train_set=train.dataset.name,
            fold=name,
            validation=validation,
            inference=row.inference,
            inference_changes=len(row.inference_changes),
        )
        job = Job(title, run.path, self.workspace.root, row.plugin.spec, fit, row.files, cases, tuple(evaluations))
        return PlannedJob(job, row, record, entries)

    def _evaluation(self, row: Row, run: RunFolder, fit_key: str, fold: Fold, target: Target) -> Evaluation:
        train, test = self.prepared.train, target.cohort
        classes = shared_classes(train.dataset.labels.classes, test.dataset.labels.classes)
        name = safe_name(test.dataset.name)
        if row.inference_changes:
            name += "+" + safe_name(",".join(assignments(publishable(row.inference_changes))))
        if any(stored.evaluation == name and _is_another(stored, test) for stored in entries_of([run])):
            name += f"-{test.location[:6]}"  # or its masks would replace those of its namesake
        return Evaluation(
            name,
            fit_key,
            row.inference,
            test.cases(fold.test) if target.cases is None else target.cases,
            GLAND if classes == UNNAMED and test is not train else classes,  # label 1 may be another zone there
        )

    def _entry(
        self,
        row: Row,
        tuned: Listed | None,
        fold: Fold,
        seed: int,
        target: Target,
        evaluation: Evaluation,
        validation: bool,
    ) -> Entry:
        prepared, study, profile = self.prepared, self.prepared.study, self.prepared.task.profile
        listed = tuned or Listed(row.label, row.config, [row])
        conditions = Conditions(
            train=prepared.train.info,
            test=target.cohort.info,
            split="validation" if validation else prepared.split.kind,
            split_digest=prepared.train.split_digest(prepared.split),
            profile=profile.name,
            budget=profile.budget,
            structures=structures_of(evaluation.classes),
            metrics_version=METRICS_VERSION,
        )
        shared, trainer = study.recipe or RecipeChoice(), (trainer_digest(), study.deterministic)
        return Entry(
            model=listed.label,
            origin=origin_of(row.plugin.spec),
            method=digest(listed.config, trainer)[:8],
            config=f"{listed.config}-{digest(conditions.training_key, trainer)[:6]}",
            conditions=conditions,
            fold=fold.name,
            seed=seed,
            asked=(tuple(fold.name for fold in prepared.folds),),
            cases=tuple(target.cohort.published[case.id] for case in evaluation.cases),
            left_out=target.left_out,
            train_sites=sites_of(prepared.train.cases(fold.train)),
            options=row.options,
            recipes=Recipes(
                own=row.recipe, own_training=not row.takes_recipe, study=shared.at(profile), study_name=shared.title
            ),
            chosen=row.label if tuned else "",
            advantages=row.method.advantages(profile),
            citation=row.method.citation,
            command=command_for(prepared, listed.rows, target),
            replay=replay_of(prepared, listed.rows, target),
            planned_at=self.now,
        )


def _is_another(stored: StoredEntry, test: Cohort) -> bool:
    return stored.locations[1] != test.location and stored.entry.conditions.test.digest != test.info.digest


def save_plan(jobs: Sequence[PlannedJob], studies: Iterable[Prepared], workspace: Workspace) -> None:
    with workspace.lock("plan"):
        workspace.raise_format()
        for target in (target for prepared in studies for target in prepared.targets):
            register(target.cohort, workspace)
        for planned in jobs:
            remember(planned.row.plugin.spec)
            run, record = planned.job.run, planned.record
            if (
                run.job_file.exists()
                and (earlier := run.job())
                and earlier.inference_changes < record.inference_changes
            ):
                record = record.model_copy(update=earlier.model_dump(include={"inference", "inference_changes"}))
            write_record(run.job_file, record)
            for entry in planned.entries:
                entry.save()


def merged(jobs: Iterable[Job]) -> list[Job]:
    """One job for each fit, however many rows share it."""
    by_run: dict[RunFolder, Job] = {}
    for job in jobs:
        first = by_run.setdefault(job.run, job)
        more = tuple(evaluation for evaluation in job.evaluations if evaluation not in first.evaluations)
        by_run[job.run] = replace(first, evaluations=first.evaluations + more, files=first.files | job.files)
    return list(by_run.values())
