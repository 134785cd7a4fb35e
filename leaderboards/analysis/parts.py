"""Which parts each row has, among those in which the variants of a design differ."""

from pydantic import JsonValue

from benchkit.leaderboards.analysis.tables import Row, Table
from benchkit.study.rows import typed

NO_PARTS = ("learning_rate", "batch", "largest_component")  # the recipe's, which the marks show


def families(table: Table) -> list[list[Row]]:
    """Rows that are variants of one design. Another design may well have a part that it has no option for."""
    found: dict[object, list[Row]] = {}
    for row in (row for row in table.ranked if row.entry.kind == "trained" and row.entry.options):
        found.setdefault(row.entry.citation or tuple(row.entry.options), []).append(row)
    return list(found.values())


def parts_by_row(rows: list[Row]) -> dict[str, dict[str, JsonValue]]:
    """An option counts where two rows that have it disagree. Only those rows are given, with their marks as parts."""
    values: dict[str, set[str]] = {}
    for row in rows:
        for name, value in row.entry.options.items():
            values.setdefault(name, set()).add(typed(value))
    differing = [name for name, seen in values.items() if len(seen) > 1 and name not in NO_PARTS]
    compared = [row for row in rows if row.entry.options.keys() & set(differing)]
    marks = {row.name: row.entry.advantages for row in compared}
    some = [mark for own in marks.values() for mark in own if not all(mark in other for other in marks.values())]
    return {
        row.name: {name: row.entry.options.get(name) for name in differing}
        | {mark: mark in marks[row.name] for mark in some}
        for row in compared
    }
