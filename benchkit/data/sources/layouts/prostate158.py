"""Prostate158: CSV files that list each case's sequences and readers."""

from collections.abc import Sequence
from pathlib import Path

from benchkit.common.files import walk
from benchkit.data.dataset import CaseFiles, Listing
from benchkit.data.labels import LabelMap
from benchkit.data.sources.layouts.description import choose_channels
from benchkit.data.sources.layouts.table import cell_path, read_table

SEQUENCES = {"0": "t2", "1": "adc", "2": "dwi"}
FIRST_READER, SECOND_READER = "t2anatomyreader1", "t2anatomyreader2"


def read(roots: list[Path], channels: Sequence[str] | None = None, *, tables: tuple[str, ...]) -> Listing:
    chosen = tuple(choose_channels({"modality": SEQUENCES}, channels))
    found = {path.name: path for root in roots for path in walk(root) if path.name in tables}
    problems = [f"{roots[0]} has no {name}." for name in tables if name not in found]
    cases = []
    for table in found.values():
        rows, unreadable = read_table(table, ("id", *chosen, FIRST_READER), (SECOND_READER,))
        problems += unreadable
        for line, row in rows.items():
            if empty := [column for column in (*chosen, FIRST_READER) if not row[column]]:
                problems.append(f"{table} line {line} has no {empty[0]}.")
                continue
            cases.append(
                CaseFiles(
                    row["id"].zfill(3),
                    [(cell_path(table, row[channel]), 0) for channel in chosen],
                    cell_path(table, row[FIRST_READER]),
                    site="Charité",
                    second_label=cell_path(table, row[SECOND_READER]) if row[SECOND_READER] else None,
                )
            )
    return Listing(cases, LabelMap.parse("tz=1,pz=2"), chosen, problems)
