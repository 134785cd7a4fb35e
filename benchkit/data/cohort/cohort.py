"""Datasets as a run sees them: grouped by patient, cleared of leaks, and named for publication."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd
from pydantic import TypeAdapter

from benchkit.common.atomic import atomic
from benchkit.common.csvs import write_csv
from benchkit.common.files import digest, safe_name
from benchkit.data.cohort.overlap import find_duplicates
from benchkit.data.cohort.splits import Split, patient_groups
from benchkit.data.dataset import Case, Dataset
from benchkit.data.formats.pairing import folded
from benchkit.store.results import CaseInfo, DataInfo
from benchkit.store.workspace import Workspace

PUBLISHED_CASES = TypeAdapter(dict[str, Case])


@dataclass(frozen=True)
class Cohort:
    dataset: Dataset
    groups: dict[str, str]  # for each case, the first case of its patient
    duplicates: int

    @classmethod
    def of(cls, dataset: Dataset, cache: Path | None) -> Self:
        pairs = [pair[:2] for pair in find_duplicates(dataset.cases, cache=cache)]
        return cls(dataset, patient_groups(dataset.cases, pairs), len(pairs))

    @cached_property
    def published_ids(self) -> dict[str, str]:
        """A private id may be a hospital number, so its pseudonym comes from the scan and not from it."""
        if self.dataset.about.public:
            return {case.id: case.id for case in self.dataset.cases}
        names, seen = {}, Counter[str]()
        for case in self.dataset.cases:
            name = f"case-{digest('pseudonym', case.image_digest)[:10]}"
            seen[name] += 1
            names[case.id] = name if seen[name] == 1 else f"{name}-{seen[name]}"
        return names

    @cached_property
    def published(self) -> dict[str, CaseInfo]:
        patients: dict[str, str] = {}
        for case, name in sorted(self.published_ids.items(), key=lambda item: item[1]):
            patients.setdefault(self.groups[case], name)
        return {
            case.id: CaseInfo(case=self.published_ids[case.id], patient=patients[self.groups[case.id]], site=case.site)
            for case in self.dataset.cases
        }

    @cached_property
    def info(self) -> DataInfo:
        about = self.dataset.about
        notes = about.notes
        if self.duplicates:
            notes += (f"{self.duplicates} pairs of duplicate scans count as one patient each and are never parted.",)
        # Patients and sites shape the statistics, so they are part of what makes two sets the same.
        content = sorted((case.digest, *self.published[case.id].model_dump().values()) for case in self.dataset.cases)
        return DataInfo(
            name=about.name,
            digest=digest(content),
            cases=len(content),
            synthetic=about.synthetic,
            origin=about.origin,
            licence=about.licence,
            citation=about.citation,
            notes=notes,
        )

    @property
    def location(self) -> str:
        """Tells an edited dataset, whose older results lapse, from another that has the same name."""
        dataset = self.dataset
        return digest(dataset.name, dataset.path, dataset.channels, dataset.labels.classes)

    def cases(self, ids: Sequence[str]) -> tuple[Case, ...]:
        wanted = set(ids)
        return tuple(case for case in self.dataset.cases if case.id in wanted)

    def split_digest(self, split: Split) -> str:
        names = self.published_ids
        return digest([[sorted(names[case] for case in side) for side in (f.train, f.test)] for f in split.folds])

    def leaking(self, train: "Cohort", cache: Path | None) -> list[str]:
        """The cases that a model trained on any part of `train` may have met, with their patients' others."""
        shared = {pair.case_a for pair in find_duplicates(self.dataset.cases, train.dataset.cases, cache)}
        for case in self.dataset.cases:
            if case.files.patient and any(_same_patient(case, other) for other in train.dataset.cases):
                shared.add(case.id)
        patients = {self.groups[case] for case in shared}
        return [case.id for case in self.dataset.cases if self.groups[case.id] in patients]

    def renamed(self, name: str) -> Self:
        return replace(self, dataset=replace(self.dataset, about=replace(self.dataset.about, name=name)))

    def register(self, workspace: Workspace) -> None:
        """Keep where each published case lies, and whom each pseudonym stands for. Neither is published."""
        cases = {self.published_ids[case.id]: case for case in self.dataset.cases}
        with atomic(_cases_file(workspace, self.info.digest)) as scratch:
            scratch.write_bytes(PUBLISHED_CASES.dump_json(cases))
        if not self.dataset.about.public:
            path = workspace.root / "pseudonyms" / f"{safe_name(self.dataset.name)}-{self.info.digest[:6]}.csv"
            rows = [(name, case.id, case.files.patient) for name, case in cases.items()]
            write_csv(pd.DataFrame(rows, columns=["pseudonym", "case", "patient"]), path)


def registered_cases(workspace: Workspace, dataset_digest: str) -> dict[str, Case]:
    """By published id; empty when the workspace never saw the dataset."""
    path = _cases_file(workspace, dataset_digest)
    return PUBLISHED_CASES.validate_json(path.read_bytes()) if path.exists() else {}


def _cases_file(workspace: Workspace, dataset_digest: str) -> Path:
    return workspace.root / "datasets" / f"{safe_name(dataset_digest)}.json"


def _same_patient(first: Case, second: Case) -> bool:
    """Two hospitals may each have a patient 1, so ids that are known to be from different sites differ."""
    elsewhere = first.site and second.site and folded(first.site) != folded(second.site)
    return not elsewhere and folded(first.files.patient) == folded(second.files.patient)
