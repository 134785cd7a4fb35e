"""The studies that replay a board."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from benchkit.common.records import adapter
from benchkit.store.results import Entry
from benchkit.study.study import Study


def replaying(entries: Iterable[Entry]) -> list[Study]:
    """As few studies as run exactly these fits, on exactly these test sets."""
    studies = [replace(e.replay, folds=(e.fold,), seeds=(e.seed,)) for e in entries if e.replay]
    for field in ("test_on", "folds", "seeds", "models"):
        studies = _joined(studies, field)
    return studies


def _joined(studies: list[Study], field: str) -> list[Study]:
    """Those that differ in this list alone become one. Each tuned row stays apart, or it would gain variants."""
    groups: dict[object, list[Study]] = defaultdict(list)
    for study in studies:
        rest = study if field == "models" and study.tune else replace(study, **{field: ()})  # type: ignore[arg-type]
        groups[adapter(Study).dump_json(rest)].append(study)
    joined = []
    for group in groups.values():
        values = dict.fromkeys(value for study in group for value in getattr(study, field))
        joined.append(replace(group[0], **{field: tuple(values)}))  # type: ignore[arg-type]
    return joined


def not_replayable(entries: Iterable[Entry]) -> list[str]:
    return sorted(
        {f"{entry.model}: {_reason(entry)}" for entry in entries if not entry.replay and entry.kind != "reader"}
    )


def _reason(entry: Entry) -> str:
    if entry.kind == "external":
        return "its masks were submitted"
    return "one of its options holds a local path" if entry.recipes else "it was stored in format 1"
