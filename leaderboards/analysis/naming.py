"""One name for each thing on a board, and one thing for each name, whatever the sources called them."""

from collections import defaultdict
from collections.abc import Iterable

from benchkit.store.results import Entry, Record


def with_distinct_models(records: Iterable[Record]) -> list[Record]:
    """A plugin that only shares a name with another is no edit of it. The built-in, or the first, keeps the name."""
    by_name = defaultdict(list)
    for record in sorted(records, key=lambda record: (bool(record.entry.origin), record.entry.planned_at)):
        by_name[_plain_name(record.entry), record.entry.kind].append(record)
    renamed = []
    for (name, _), namesakes in by_name.items():
        origins = _first_origins([record.entry for record in namesakes])
        for record in namesakes:
            origin = origins[record.entry.origin]
            model = name if origin == namesakes[0].entry.origin else f"{name} [{origin}]"
            renamed.append(Record(record.entry.model_copy(update={"model": model, "origin": origin}), record.scores))
    return renamed


def _plain_name(entry: Entry) -> str:
    return entry.model.removesuffix(f" [{entry.origin}]")


def _first_origins(entries: list[Entry]) -> dict[str, str]:
    """The same code in two places is one plugin."""
    first = {entry.origin: entry.origin for entry in entries}
    order, seen = list(first), dict[str, str]()
    for entry in entries:
        pair = (first[entry.origin], first[seen.setdefault(entry.method, entry.origin)])
        first = {origin: min(pair, key=order.index) if to in pair else to for origin, to in first.items()}
    return first


def with_distinct_datasets(records: list[Record]) -> list[Record]:
    names: dict[str, str] = {}
    for record in sorted(records, key=lambda record: -record.entry.planned_at):
        for data in (record.entry.conditions.train, record.entry.conditions.test):
            names.setdefault(
                data.digest, f"{data.name} ({data.digest[:6]})" if data.name in names.values() else data.name
            )
    renamed = []
    for record in records:
        conditions = record.entry.conditions
        sides = {"train": conditions.train, "test": conditions.test}
        conditions = conditions.model_copy(
            update={side: data.model_copy(update={"name": names[data.digest]}) for side, data in sides.items()}
        )
        renamed.append(Record(record.entry.model_copy(update={"conditions": conditions}), record.scores))
    return renamed
