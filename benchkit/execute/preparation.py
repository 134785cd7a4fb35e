"""A study with its rows found, its data opened and its folds dealt. Whatever is wrong with the input shows here."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from benchkit.common.errors import InputError
from benchkit.common.progress import say
from benchkit.data.cohort.cohort import Cohort
from benchkit.data.cohort.splits import Fold, Split, make_split
from benchkit.data.cohort.targets import Target, outside_target
from benchkit.data.opening import Reading, open_datasets
from benchkit.plugins.row import Row
from benchkit.plugins.selection import select_rows
from benchkit.store.workspace import Workspace
from benchkit.study.profiles import Task, get_profile
from benchkit.study.study import Study


@dataclass(frozen=True)
class Prepared:
    study: Study
    task: Task
    rows: list[Row]
    ensembles: list[tuple[Row, ...]]
    broken: list[str]  # a message for each plugin that cannot be imported
    split: Split
    folds: tuple[Fold, ...]
    targets: list[Target]  # the training set first
    sources: list[str]  # how the study names each of them

    @classmethod
    def of(cls, study: Study, data_dir: Path | str | None, workspace: Workspace, dry_run: bool = False) -> Self:
        profile = get_profile(str(study.profile), study.budget)
        selection = select_rows(study, profile)
        if study.tune and len({row.plugin.name for row in selection.rows}) == len(selection.rows):
            raise InputError("--tune chooses among a model's variants. Give some, as in 'unet[width=8|16]'.")
        cache = None if dry_run and not workspace.exists() else workspace.cache
        if cache:
            workspace.create()
        reading = Reading(data_dir, study.labels, study.align, study.channels)
        datasets = open_datasets([study.dataset, *study.test_on], reading, cache)
        train, *others = (Cohort.of(dataset, cache) for dataset in datasets)
        split = make_split(study.split, train.dataset.cases, train.groups)
        folds = split.select(study.folds, profile.all_folds)
        targets, sources = [Target(train)], [study.dataset]
        for other, source in zip(others, study.test_on, strict=True):
            if all(other.info.digest != target.cohort.info.digest for target in targets):
                if any(other.dataset.name == target.cohort.dataset.name for target in targets):
                    other = other.renamed(f"{other.dataset.name}-{other.info.digest[:6]}")
                targets.append(outside_target(other, train, cache))
                sources.append(source)
        for target in targets:
            for note in target.cohort.info.notes:
                say(f"{target.cohort.dataset.name}: {note}")
        task = Task(profile, train.dataset.channels, train.dataset.labels.classes)
        return cls(study, task, selection.rows, selection.ensembles, selection.broken, split, folds, targets, sources)

    @property
    def train(self) -> Cohort:
        return self.targets[0].cohort
