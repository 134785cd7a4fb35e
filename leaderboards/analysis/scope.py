"""Which of a workspace's studies a board is of."""

from collections.abc import Mapping, Sequence

from benchkit.common.errors import InputError, some
from benchkit.store.results import Entry, Record

Scope = Mapping[str, Sequence[str]]  # for each flag, the values to keep; none keeps all


def within(scope: Scope, records: list[Record]) -> list[Record]:
    """Each flag narrows what those before it left, so a message offers only values that would give a board."""
    for flag, wanted in scope.items():
        if wanted:
            values = [_value(flag, record.entry) for record in records]
            present = sorted(set(filter(None, values)))
            for missing in (value for value in wanted if value not in present):
                raise InputError(f"--{flag} {missing}: these results have {some(present, 20) or 'none'}.")
            records = [record for record, value in zip(records, values, strict=True) if not value or value in wanted]
    return records


def _value(flag: str, entry: Entry) -> str:
    """Empty where it does not apply: submitted masks have no budget, and a second reader no training set."""
    own, is_trained = entry.conditions, entry.kind == "trained"
    return {
        "trained-on": own.train.name if entry.kind != "reader" else "",
        "tested-on": own.test.name,
        "split": own.split if own.split != "none" else "",
        "folds": entry.fold if own.split != "none" else "",
        "profile": own.profile if is_trained else "",
        "budget": str(own.budget) if is_trained else "",
    }[flag]
