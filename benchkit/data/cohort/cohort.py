"""Datasets as a run sees them: grouped by patient, and named for publication."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from benchkit.common.errors import some
from benchkit.common.files import digest
from benchkit.common.progress import say
from benchkit.data.cohort.identity import Relation
from benchkit.data.cohort.overlap import find_duplicates
from benchkit.data.cohort.patients import matches, patient_groups
from benchkit.data.cohort.published import CaseInfo, DataInfo
from benchkit.data.cohort.splits import Split
from benchkit.data.dataset import Case, Dataset

READINGS = {
    Relation.SAME: "Ids that may be one patient's, in other spellings or at other sites, count as one patient",
    Relation.NAMESAKE: "A number that two sites both use counts as two patients, whom no split parts",
}


@dataclass(frozen=True)
class Cohort:
    dataset: Dataset
    patients: dict[str, str]  # for each case, the first case of its patient
    groups: dict[str, str]  # likewise, of all that may be its patient's, which no split may part
    notes: tuple[str, ...]

    @classmethod
    def of(cls, dataset: Dataset, cache: Path | None) -> Self:
        cases, notes = dataset.cases, []
        pairs = [pair[:2] for pair in find_duplicates(cases, cache=cache)]
        if pairs:
            notes.append(f"{len(pairs)} pairs of duplicate scans count as one patient each and are never parted.")
        unsure = [match for match in matches(cases) if not match.is_certain]
        for relation, reading in READINGS.items():
            if found := dict.fromkeys(str(match) for match in unsure if match.relation is relation):
                notes.append(f"{reading}.")  # without the ids, since notes are published
                say(f"{dataset.name}: these patient ids are alike: {some(found, 4)}.")
        patients = patient_groups(cases, pairs, with_namesakes=False)
        return cls(dataset, patients, patient_groups(cases, pairs), tuple(notes))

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
            patients.setdefault(self.patients[case], name)
        return {
            case.id: CaseInfo(
                case=self.published_ids[case.id], patient=patients[self.patients[case.id]], site=case.site
            )
            for case in self.dataset.cases
        }

    @cached_property
    def info(self) -> DataInfo:
        about = self.dataset.about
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
            notes=about.notes + self.notes,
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

    def renamed(self, name: str) -> Self:
        return replace(self, dataset=replace(self.dataset, about=replace(self.dataset.about, name=name)))
