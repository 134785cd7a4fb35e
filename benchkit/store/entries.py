"""The link from a run's stored scores to the records that boards are made of."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import pandas as pd

from benchkit.common.files import digest
from benchkit.common.records import read_optional, write_record
from benchkit.metrics.table import CASE_COLUMNS, score_table
from benchkit.plugins.registry import origin_of
from benchkit.store.migrations import read_versioned
from benchkit.store.records import EntryRecord, ScoreRecord
from benchkit.store.results import Entry, Record
from benchkit.store.revisions import read_digests
from benchkit.store.run import RunFolder
from benchkit.store.workspace import Workspace


@dataclass(frozen=True)
class StoredEntry:
    """One row's fit on one test set, whether or not it is scored yet."""

    run: RunFolder
    name: str
    entry: Entry
    evaluation: str
    score_ids: dict[str, str]  # by published case id
    locations: tuple[str, str]  # of the training and the test set

    @property
    def path(self) -> Path:
        return self.run.entry_file(self.name)

    def save(self) -> None:
        earlier = read_optional(self.path, EntryRecord)
        asked = tuple(sorted({*self.entry.asked, *(earlier.entry.asked if earlier else ())}))
        entry = self.entry.model_copy(update={"asked": asked})
        record = EntryRecord(
            entry=entry, evaluation=self.evaluation, score_ids=self.score_ids, locations=self.locations
        )
        write_record(self.path, record, indent=None)

    def scored(self) -> dict[str, ScoreRecord]:
        stored = self.run.read_scores(self.evaluation)
        return {case: stored[score_id] for case, score_id in self.score_ids.items() if score_id in stored}

    def record(self) -> Record:
        scored = self.scored()
        table = score_table({case: result.scores for case, result in scored.items()})
        figures = [
            (case, "gland", "whole", name, value, "ok")
            for case, result in scored.items()
            for name, value in result.figures.items()
        ]
        figures += [
            (case, score.structure, "whole", "confidence", result.confidence[score.structure], score.status)
            for case, result in scored.items()
            for score in result.scores
            if score.region == "whole" and score.structure in result.confidence and "confidence" not in result.figures
        ]
        if figures:
            table = pd.concat([table, pd.DataFrame(figures, columns=CASE_COLUMNS)], ignore_index=True)
        fit = self.run.fit()
        cost, environment = (dict(fit.cost), fit.environment) if fit else ({}, {})
        if seconds := [result.seconds for result in scored.values() if result.seconds is not None]:
            cost["seconds_per_volume"] = fmean(seconds)
        return Record(self.entry.model_copy(update={"cost": cost, "environment": environment}), table)


def entry_name(entry: Entry) -> str:
    return digest(entry.model, entry.config, entry.conditions.key)


def are_done(run: RunFolder, entries: Sequence[StoredEntry]) -> bool:
    return run.is_done((stored.evaluation, stored.score_ids.values()) for stored in entries)


def entries_of(runs: Iterable[RunFolder]) -> Iterator[StoredEntry]:
    for run in runs:
        for path in run.entry_files():
            saved = read_versioned(path, EntryRecord)
            entry = saved.entry
            if saved.format == 1 and (job := run.job()):
                entry = entry.model_copy(update={"origin": origin_of(job.spec)})
            yield StoredEntry(run, path.stem, entry, saved.evaluation, saved.score_ids, saved.locations)


def current_entries(workspace: Workspace) -> list[StoredEntry]:
    """Without those that a later run of the same model replaced after its data or the metrics changed."""
    slots, runs = defaultdict(list), workspace.runs()
    reads = read_digests(runs)
    for stored in entries_of(runs):
        entry, conditions = stored.entry, stored.entry.conditions
        split = conditions.split_digest if conditions.split == "file" else conditions.split
        setting = (split, conditions.profile, conditions.budget, conditions.structures)
        slots[entry.model, entry.origin, stored.locations, setting].append(_with_reads(stored, reads.get(stored.run)))
    current = []
    for rivals in slots.values():
        newest = max(rivals, key=lambda stored: stored.entry.planned_at).entry.conditions.key
        current += [stored for stored in rivals if stored.entry.conditions.key == newest]
    return current


def board_records(workspace: Workspace) -> list[Record]:
    return [stored.record() for stored in current_entries(workspace) if stored.entry.conditions.split != "validation"]


def _with_reads(stored: StoredEntry, reads: str | None) -> StoredEntry:
    """The files that a plugin read are part of its row's identity. A tuned row's folds may read different ones."""
    entry = stored.entry
    if reads is None or entry.chosen:
        return stored
    own, _, conditions = entry.config.partition("-")
    identity = {"method": digest(entry.method, reads)[:8], "config": f"{digest(own, reads)[:8]}-{conditions}"}
    return replace(stored, entry=entry.model_copy(update=identity))
