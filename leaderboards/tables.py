"""Which results may stand in one table, and each row's score for each patient."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

import pandas as pd

from leaderboards.metrics import RANKED_BY
from leaderboards.records import CaseInfo, Conditions, Entry, Record

KEY = ["structure", "region", "metric"]
HEADLINE = ("gland", "whole", RANKED_BY)
SPLIT_NAMES = {"site": "each site left out", "file": "saved split", "validation": "validation patients"}


@dataclass(frozen=True, eq=False)
class Row:
    name: str
    records: list[Record]  # one for each fold and seed
    missing: int = 0  # test cases with no score
    unfinished_seeds: tuple[int, ...] = ()

    @property
    def entry(self) -> Entry:
        return self.records[0].entry

    @property
    def seeds(self) -> list[int]:
        return sorted({record.entry.seed for record in self.records})

    @property
    def cost(self) -> dict[str, float]:
        """Of one fit, averaged over folds and seeds."""
        costs = [record.entry.cost for record in self.records]
        return {name: fmean(cost[name] for cost in costs if name in cost) for name in costs[0]}


@dataclass(eq=False)
class Table:
    conditions: Conditions
    folds: tuple[str, ...]
    cases: dict[str, CaseInfo]
    left_out: tuple[str, ...]
    rows: list[Row] = field(default_factory=list)

    @property
    def id(self) -> str:
        return hashlib.sha256(repr((self.conditions.key, self.folds)).encode()).hexdigest()[:8]

    @property
    def title(self) -> str:
        conditions = self.conditions
        train, test = (f"{data.name}{' (synthetic)' * data.synthetic}" for data in (conditions.train, conditions.test))
        parts = [test if conditions.in_domain else f"{train} → {test}"]
        parts += [SPLIT_NAMES[conditions.split]] if conditions.split in SPLIT_NAMES else []
        if conditions.split != "none":
            parts.append(f"{'fold' if len(self.folds) == 1 else 'folds'} {', '.join(self.folds)}")
        if conditions.budget:
            parts.append(f"{conditions.profile} profile, {conditions.budget:,} slices")
        return " · ".join(parts)

    @property
    def patients(self) -> list[str]:
        return sorted({case.patient for case in self.cases.values()})

    @property
    def complete(self) -> list[Row]:
        return [row for row in self.rows if not row.missing]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Every score of the complete rows, with the row's name, the seed and the patient."""
        frames = [
            record.scores[record.scores["case"].isin(self.cases)].assign(row=row.name, seed=record.entry.seed)
            for row in self.complete
            for record in row.records
        ]
        scores = concat_compact(frames, ["row", "seed", "case", *KEY, "value", "status"])
        patient_of = {name: case.patient for name, case in self.cases.items()}
        return scores.assign(patient=scores["case"].map(patient_of).astype("category"))

    @cached_property
    def by_patient(self) -> pd.DataFrame:
        """A line for each row and KEY, a column for each patient: seeds, folds and scans are averaged."""
        means = self.scores.groupby(["row", *KEY, "patient"], observed=True)["value"].mean().unstack("patient")
        return means.reindex(columns=self.patients).dropna(how="all")

    @cached_property
    def means(self) -> pd.Series:
        return self.by_patient.mean(axis=1)

    @cached_property
    def ranked(self) -> list[Row]:
        """Best first, by whole-gland DSC."""
        rows = [row for row in self.complete if row.entry.kind != "reader"]
        return sorted(rows, key=lambda row: (-self.means.get((row.name, *HEADLINE), 0), row.name))


def concat_compact(frames: Sequence[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    """`pd.concat` that keeps text as categories, without which millions of scores take gigabytes."""
    frames = [frame for frame in frames if len(frame)]
    if not frames:
        return pd.DataFrame(columns=columns).astype({"value": float})
    joined = {}
    for column in columns:
        parts = [frame[column] for frame in frames]
        if column in ("seed", "value"):
            joined[column] = pd.concat(parts, ignore_index=True)
        else:
            joined[column] = pd.api.types.union_categoricals([part.astype("category") for part in parts], True)
    return pd.DataFrame(joined)


def newest_configs(records: Iterable[Record]) -> list[Record]:
    """Of each row, only its latest config, and one record for each fit and test set."""
    lineages = defaultdict(list)
    for record in records:
        entry = record.entry
        test = "" if entry.kind == "trained" else entry.conditions.test.digest
        lineages[entry.model, entry.kind, entry.conditions.training_key, test].append(record)
    kept = {}
    for lineage in lineages.values():
        config = max(lineage, key=lambda record: record.entry.planned_at).entry.config
        tried = max(len({record.entry.config for record in lineage}), *(r.entry.configs_tried for r in lineage))
        for record in sorted(lineage, key=lambda record: (len(record.scores) > 0, record.entry.planned_at)):
            if (entry := record.entry).config == config:
                key = (entry.model, entry.config, entry.conditions.key, entry.fold, entry.seed)
                kept[key] = Record(entry.model_copy(update={"configs_tried": tried}), record.scores)
    return [kept[key] for key in sorted(kept)]


def build_tables(records: Iterable[Record]) -> list[Table]:
    trained: dict[Any, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    guests = defaultdict(list)
    for record in newest_configs(records):
        entry = record.entry
        if entry.kind == "trained":
            trained[entry.conditions.key][entry.model].append(record)
        else:
            guests[entry.model, entry.config, entry.conditions.key].append(record)
    tables = [table for rows in trained.values() for table in _trained_tables(rows)]
    for own in guests.values():
        cases = _cases(own)
        placed = any(_admits(table, own) and table.cases.keys() == cases.keys() for table in tables)
        if own[0].entry.kind == "external" and not placed:
            folds = tuple(record.entry.fold for record in own)
            tables.append(Table(own[0].entry.conditions, folds, cases, own[0].entry.left_out))
    for table in tables:
        table.rows += [_guest_row(table, own) for own in guests.values() if _admits(table, own)]
    return sorted(tables, key=lambda t: (t.conditions.train.name, not t.conditions.in_domain, -len(t.folds), t.title))


def _cases(records: Iterable[Record]) -> dict[str, CaseInfo]:
    return {case.case: case for record in records for case in record.entry.cases}


def _scored(record: Record) -> set[str]:
    return set(record.scores["case"].unique())


def _trained_tables(rows: dict[str, list[Record]]) -> list[Table]:
    """A table for each set of folds that was asked for, unless a larger one ranks the same rows."""
    planned = {name: frozenset(record.entry.fold for record in own) for name, own in rows.items()}
    asked = {frozenset(folds) for own in rows.values() for record in own for folds in record.entry.asked}
    tables: list[Table] = []
    for folds in sorted({*planned.values(), *asked}, key=lambda folds: (-len(folds), sorted(folds))):
        members = {
            name: [r for r in own if r.entry.fold in folds] for name, own in rows.items() if folds <= planned[name]
        }
        if not members:
            continue
        first = next(iter(members.values()))
        table = Table(first[0].entry.conditions, tuple(sorted(folds)), _cases(first), first[0].entry.left_out)
        table.rows = [_trained_row(name, own, folds) for name, own in members.items()] if table.cases else []
        if not any(folds < set(larger.folds) and _covers(larger, table) for larger in tables):
            tables.append(table)
    return tables


def _covers(larger: Table, table: Table) -> bool:
    def fits(rows: list[Row]) -> set[tuple[str, int]]:
        return {(row.name, seed) for row in rows for seed in row.seeds}

    return fits(table.complete) <= fits(larger.complete) and fits(table.rows) <= fits(larger.rows)


def _trained_row(name: str, records: list[Record], folds: frozenset[str]) -> Row:
    """Only seeds that have every fold count, so that each patient is an average of the same fits."""
    seeds = defaultdict(list)
    for record in records:
        seeds[record.entry.seed].append(record)
    missing = {}
    for seed, own in seeds.items():
        done = [record for record in own if _scored(record) >= _cases([record]).keys()]
        lacking = folds - {record.entry.fold for record in done}
        missing[seed] = len(_cases(record for record in records if record.entry.fold in lacking))
    whole = [record for record in records if not missing[record.entry.seed]]
    unfinished = tuple(seed for seed, own in seeds.items() if missing[seed] and len(own) == len(folds))
    return Row(name, whole or records, min(missing.values()), unfinished if whole else ())


def _admits(table: Table, guest: list[Record]) -> bool:
    ours, theirs = table.conditions, guest[0].entry.conditions
    same_data = (ours.test.digest, ours.metrics_version) == (theirs.test.digest, theirs.metrics_version)
    return same_data and bool(table.cases) and table.cases.keys() <= _cases(guest).keys()


def _guest_row(table: Table, records: list[Record]) -> Row:
    entry = records[0].entry
    remarks = []
    if entry.kind == "external" and entry.conditions.train.digest != table.conditions.train.digest:
        remarks.append(f"trained on {entry.conditions.train.name}")
    if entry.conditions.split not in ("none", table.conditions.split):
        remarks.append(f"{entry.conditions.split} split")
    name = f"{entry.model} ({', '.join(remarks)})" if remarks else entry.model
    if any(row.name == name for row in table.rows):
        name += f" [{entry.config}]"
    return Row(name, records, len(table.cases.keys() - set().union(*map(_scored, records))))
