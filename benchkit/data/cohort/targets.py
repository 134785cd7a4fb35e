"""Test sets, cleared of the scans that they share with the training set."""

from dataclasses import dataclass
from pathlib import Path

from benchkit.common.errors import some
from benchkit.common.progress import say
from benchkit.data.cohort.cohort import Cohort
from benchkit.data.dataset import Case


@dataclass(frozen=True)
class Target:
    """A test set. An outside one has fixed cases; the training set's are each fold's own."""

    cohort: Cohort
    cases: tuple[Case, ...] | None = None
    left_out: tuple[str, ...] = ()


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
