"""The one splitter. A patient, and any duplicate of a patient's scan, stays on one side."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchkit.common.errors import InputError, raise_problems, some, unknown
from benchkit.common.files import digest, read_json, safe_name
from benchkit.common.progress import say
from benchkit.data.cohort.identity import Relation, may_be_one_site
from benchkit.data.cohort.patients import matches
from benchkit.data.dataset import Case

FOLDS = 5
BY_SITE = ("site", "source")
MOST_HELD_BACK = 0.2  # of a fold's cases; past this, the ids are unlikely to be shared patients
SPLIT_SEED = 0  # fixed apart from training seeds, so that every seed is tested on the same cases


@dataclass(frozen=True)
class Fold:
    name: str
    train: tuple[str, ...]
    test: tuple[str, ...]


@dataclass(frozen=True)
class Split:
    kind: str  # kfold, site, source or file
    folds: tuple[Fold, ...]

    def select(self, names: Sequence[str] | None, all_by_default: bool) -> tuple[Fold, ...]:
        if names is None:
            return self.folds if all_by_default or self.kind in BY_SITE else self.folds[:1]
        if list(names) == ["all"]:
            return self.folds
        valid = [fold.name for fold in self.folds]
        for name in names or [""]:
            if name not in valid:
                raise unknown("fold", name, [*valid, "all"])
        return tuple(fold for fold in self.folds if fold.name in names)


def make_split(how: str, cases: Sequence[Case], groups: dict[str, str]) -> Split:
    if how == "kfold":
        patients = len(set(groups.values()))
        if patients < FOLDS:
            raise InputError(
                f"There are {patients} patients, fewer than the {FOLDS} folds. "
                "Add cases, or give your own split with --split FILE."
            )
        return Split(how, _deal(cases, groups, FOLDS))
    if how in BY_SITE:
        return Split(how, _by_site(how, cases, groups))
    if Path(how).is_file():
        return Split("file", _from_file(Path(how), groups))
    raise unknown("split", how, ["kfold", *BY_SITE, "the path of a JSON file"])


def validation_fold(fold: Fold, cases: Sequence[Case], groups: dict[str, str]) -> Fold:
    """Holds out a fifth of a fold's training patients; its test cases play no part."""
    training = [case for case in cases if case.id in fold.train]
    if len({groups[case.id] for case in training}) < 2:
        raise InputError(f"Fold {fold.name} has one training patient, too few to hold any out for validation.")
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


def _by_site(how: str, cases: Sequence[Case], groups: dict[str, str]) -> tuple[Fold, ...]:
    """`site` tests on each site in turn, and `source` trains on each. That site keeps all its cases."""
    sites = sorted({case.site for case in cases})
    if "" in sites or len(sites) < 2:
        raise InputError(f"--split {how} needs a site for every case, and at least two sites.")
    for first, second in itertools.combinations(sites, 2):
        if may_be_one_site(first, second):
            raise InputError(
                f"The sites '{first}' and '{second}' may be one, which --split {how} would put on both sides. "
                "Spell them alike, or give them names that are further apart."
            )
    namesakes = [match for match in matches(cases) if match.relation is Relation.NAMESAKE]
    folds = []
    for site in sites:
        own = tuple(case.id for case in cases if case.site == site)
        patients = {groups[case] for case in own}
        rest = tuple(case.id for case in cases if groups[case.id] not in patients)
        held_back = len(cases) - len(own) - len(rest)
        if namesakes and held_back > MOST_HELD_BACK * (held_back + len(rest)):
            raise InputError(
                f"--split {how} cannot tell whether these are the same patients: {some(namesakes, 3)}. "
                "If each site numbers its own, put the site into the id, as in Leeds-1."
            )
        if not rest:
            raise InputError(f"Every patient has a scan at site {site}, so none is left for the other side.")
        if held_back:
            say(
                f"Fold {site} does not use {held_back} of the other sites' scans, whose patients may also be at {site}."
            )
        folds.append(Fold(site, rest, own) if how == "site" else Fold(site, own, rest))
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
