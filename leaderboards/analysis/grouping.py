"""Which results may stand in one table."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from benchkit.data.cohort.published import CaseInfo
from benchkit.leaderboards.analysis.tables import Row, Table
from benchkit.store.results import Record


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
    """From the records that `newest_configs` keeps."""
    trained: dict[Any, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    guests = defaultdict(list)
    for record in records:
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
