"""The link from a run's stored scores to the records that boards are made of."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import pandas as pd

from benchkit.common.files import digest, read_cached, write_json
from benchkit.metrics.suite import Score
from benchkit.metrics.table import score_table
from benchkit.store.results import CASE_COLUMNS, Entry, Record
from benchkit.store.workspace import RUN_FORMAT, RunFolder, Workspace, check_format


@dataclass(frozen=True)
class StoredEntry:
    """Written when a job is planned, so that a board knows what is missing as well as what is there."""

    run: RunFolder
    entry: Entry
    evaluation: str
    score_ids: dict[str, str]  # by published case id
    locations: tuple[str, str]  # of the training and the test set

    @property
    def name(self) -> str:
        return digest(self.entry.model, self.entry.config, self.entry.conditions.key)

    def save(self) -> None:
        path = self.run.entry_file(self.name)
        earlier = read_cached(path)
        asked = {*self.entry.asked, *map(tuple, earlier["entry"]["asked"] if earlier else [])}
        record = {
            "format": RUN_FORMAT,
            "entry": self.entry.model_dump(mode="json") | {"asked": sorted(asked)},
            "evaluation": self.evaluation,
            "score_ids": self.score_ids,
            "locations": self.locations,
        }
        write_json(path, record, indent=None)

    def scored(self) -> dict[str, dict[str, Any]]:
        stored = self.run.read_scores(self.evaluation)
        return {case: stored[score_id] for case, score_id in self.score_ids.items() if score_id in stored}

    def record(self) -> Record:
        scored = self.scored()
        table = score_table({case: [Score(*row) for row in result["scores"]] for case, result in scored.items()})
        figures = [
            (case, "gland", "whole", name, value, "ok")
            for case, result in scored.items()
            for name, value in result.get("figures", {}).items()
        ]
        if figures:
            table = pd.concat([table, pd.DataFrame(figures, columns=CASE_COLUMNS)], ignore_index=True)
        fit = read_cached(self.run.fit_file) or {}
        cost = fit.get("cost", {})
        if seconds := [result["seconds"] for result in scored.values() if "seconds" in result]:
            cost["seconds_per_volume"] = fmean(seconds)
        return Record(self.entry.model_copy(update={"cost": cost, "environment": fit.get("environment", {})}), table)


def entries_of(runs: Iterable[RunFolder]) -> Iterator[StoredEntry]:
    for run in runs:
        for path in run.entry_files():
            saved = check_format(path, RUN_FORMAT)
            entry = Entry.model_validate(saved["entry"])
            yield StoredEntry(run, entry, saved["evaluation"], saved["score_ids"], tuple(saved["locations"]))


def current_entries(workspace: Workspace) -> list[StoredEntry]:
    """Without those that a later run of the same model replaced after its data or the metrics changed."""
    slots = defaultdict(list)
    for stored in entries_of(workspace.runs()):
        entry, conditions = stored.entry, stored.entry.conditions
        split = conditions.split_digest if conditions.split == "file" else conditions.split
        slot = (entry.model, stored.locations, split, conditions.profile, conditions.budget, conditions.structures)
        slots[slot].append(stored)
    current = []
    for rivals in slots.values():
        newest = max(rivals, key=lambda stored: stored.entry.planned_at).entry.conditions.key
        current += [stored for stored in rivals if stored.entry.conditions.key == newest]
    return current


def board_records(workspace: Workspace) -> list[Record]:
    return [stored.record() for stored in current_entries(workspace) if stored.entry.conditions.split != "validation"]
