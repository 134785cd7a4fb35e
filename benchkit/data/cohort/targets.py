"""Test sets, cleared of the scans that they share with the training set."""

from dataclasses import dataclass
from pathlib import Path

from benchkit.common.errors import some
from benchkit.common.progress import say
from benchkit.data.cohort.cohort import Cohort
from benchkit.data.cohort.identity import Relation
from benchkit.data.cohort.overlap import find_duplicates
from benchkit.data.cohort.patients import matches
from benchkit.data.dataset import Case


@dataclass(frozen=True)
class Target:
    """A test set. An outside one has fixed cases; the training set's are each fold's own."""

    cohort: Cohort
    cases: tuple[Case, ...] | None = None
    left_out: tuple[str, ...] = ()


def outside_target(test: Cohort, train: Cohort, cache: Path | None) -> Target:
    """Without the cases that a model trained on any part of `train` may have met, or their patients' others."""
    ours, theirs, name = test.dataset.cases, train.dataset.cases, test.dataset.name
    found = list(matches(ours, theirs))
    same = [match for match in found if match.relation is Relation.SAME]
    shared = {pair.case_a for pair in find_duplicates(ours, theirs, cache)} | {match.first.id for match in same}
    patients = {test.patients[case] for case in shared}
    leaking = [case.id for case in ours if test.patients[case.id] in patients]
    kept = tuple(case for case in ours if case.id not in leaking)
    if leaking:
        say(
            f"{name}: {len(leaking)} of {len(ours)} scans are left out, because they "
            f"or their patients are also in {train.dataset.name}: {some(leaking, 12)}."
            + ("" if kept else " Nothing is left to score.")
        )
    if unsure := dict.fromkeys(str(match) for match in same if not match.is_certain):
        say(f"{name}: so that nothing can leak, each of these is taken as one patient: {some(unsure, 4)}.")
    if apart := dict.fromkeys(str(match) for match in found if match.first.id not in leaking):
        say(
            f"{name}: these are taken as two patients, since each site may count from 1: {some(apart, 4)}. "
            "If they are one, give both one site, or a longer id."
        )
    return Target(test, kept, tuple(test.published_ids[case] for case in leaking))
