"""The one splitter. A patient, and any duplicate of a patient's scan, stays on one side."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from benchkit.common.errors import InputError, raise_problems, some, unknown
from benchkit.common.files import digest, read_json, safe_name
from benchkit.data.dataset import Case
from benchkit.data.formats.pairing import folded

FOLDS = 5
SPLIT_SEED = 0  # fixed apart from training seeds, so that every seed is tested on the same cases


@dataclass(frozen=True)
class Fold:
    name: str
    train: tuple[str, ...]
    test: tuple[str, ...]


@dataclass(frozen=True)
class Split:
    kind: str  # kfold, site or file
    folds: tuple[Fold, ...]

    def select(self, names: Sequence[str] | None, all_by_default: bool) -> tuple[Fold, ...]:
        if names is None:
            return self.folds if all_by_default or self.kind == "site" else self.folds[:1]
        if list(names) == ["all"]:
            return self.folds
        valid = [fold.name for fold in self.folds]
        for name in names or [""]:
            if name not in valid:
                raise unknown("fold", name, [*valid, "all"])
        return tuple(fold for fold in self.folds if fold.name in names)


def patient_groups(cases: Sequence[Case], duplicates: Iterable[tuple[str, str]]) -> dict[str, str]:
    """For each case, the first case of the group that it may not be parted from."""
    groups = DisjointSet(case.id for case in cases)
    first_of_patient: dict[str, str] = {}
    for case in cases:
        if case.files.patient:
            groups.merge(case.id, first_of_patient.setdefault(folded(case.files.patient), case.id))
    for pair in duplicates:
        groups.merge(*pair)
    return {member: min(group) for group in groups.subsets() for member in group}


def make_split(how: str, cases: Sequence[Case], groups: dict[str, str]) -> Split:
    if how == "kfold":
        patients = len(set(groups.values()))
        if patients < FOLDS:
            raise InputError(
                f"There are {patients} patients, fewer than the {FOLDS} folds. "
                "Add cases, or give your own split with --split FILE."
            )
        return Split(how, _deal(cases, groups, FOLDS))
    if how == "site":
        return Split(how, _by_site(cases, groups))
    if Path(how).is_file():
        return Split("file", _from_file(Path(how), groups))
    raise unknown("split", how, ["kfold", "site", "the path of a JSON file"])


def validation_fold(fold: Fold, cases: Sequence[Case], groups: dict[str, str]) -> Fold:
    """Holds out a fifth of a fold's training patients; its test cases play no part."""
    training = [case for case in cases if case.id in fold.train]
    if len({groups[case.id] for case in training}) < 2:
        raise InputError(f"Fold {fold.name} has one training patient, too few for --validate.")
    inner = _deal(training, groups, FOLDS)[0]
    return Fold(fold.name, inner.train, inner.test)


def _deal(cases: Sequence[Case], groups: dict[str, str], count: int) -> tuple[Fold, ...]:
    """Deals patients round the folds, site by site. Hashes shuffle alike in every library version."""
    site_of = {case.id: case.site for case in cases}
    patients = sorted({groups[case] for case in site_of}, key=lambda p: (site_of[p], digest(SPLIT_SEED, p)))
    fold_of = {patient: position % count for position, patient in enumerate(patients)}
    return tuple(
        Fold(
            str(fold),
            tuple(case for case in site_of if fold_of[groups[case]] != fold),
            tuple(case for case in site_of if fold_of[groups[case]] == fold),
        )
        for fold in range(count)
    )


def _by_site(cases: Sequence[Case], groups: dict[str, str]) -> tuple[Fold, ...]:
    sites = sorted({case.site for case in cases})
    if "" in sites or len(sites) < 2:
        raise InputError("--split site needs a site for every case, and at least two sites.")
    folds = []
    for site in sites:
        test = tuple(case.id for case in cases if case.site == site)
        held_out = {groups[case] for case in test}
        train = tuple(case.id for case in cases if groups[case.id] not in held_out)
        if not train:
            raise InputError(f"Every patient has a scan at site {site}, so none is left to train on.")
        folds.append(Fold(site, train, test))
    return tuple(folds)


def _from_file(path: Path, groups: dict[str, str]) -> tuple[Fold, ...]:
    saved = read_json(path)
    ids = {name: case for case in groups for name in (safe_name(case), case)}
    try:
        sides = [(fold["train"], fold["val"] if "val" in fold else fold["test"]) for fold in saved]
        strangers = {str(name) for fold in sides for side in fold for name in side} - ids.keys()
    except (KeyError, TypeError):
        sides, strangers = [], set()
    if not sides:
        raise InputError(f'{path} must hold a list of folds, each {{"train": [ids], "val": [ids]}}.')
    if strangers:
        raise InputError(f"{path} names cases that the dataset lacks: {some(sorted(strangers))}.")
    folds = tuple(
        Fold(str(number), *(tuple(sorted({ids[str(name)] for name in side})) for side in fold))
        for number, fold in enumerate(sides)
    )
    problems = []
    for fold in folds:
        trained = {groups[case] for case in fold.train}
        if leaked := [case for case in fold.test if groups[case] in trained]:
            problems.append(f"fold {fold.name} tests {some(leaked)}, whose patient or scan it also trains on.")
        if not fold.train or not fold.test:
            problems.append(f"fold {fold.name} has an empty side.")
    raise_problems(f"Split {path}", problems)
    return folds
