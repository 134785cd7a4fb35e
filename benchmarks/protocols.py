"""What two easier protocols would add to a DSC. It needs the masks and weights of a five-fold run on PROMISE12."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import typer

import benchkit
from benchkit.data.cohort.overlap import find_duplicates
from benchkit.data.cohort.splits import FOLDS
from benchkit.data.dataset import Case
from benchkit.data.formats.masks import read_mask
from benchkit.data.opening import Reading, open_datasets
from benchkit.data.volume import Volume
from benchkit.execute.launch import choose_devices
from benchkit.execute.predict import loaded
from benchkit.execute.trained import Trained
from benchkit.leaderboards.analysis.board import Board
from benchkit.metrics.suite import score_case
from benchkit.store.entries import StoredEntry, current_entries, entry_name
from benchkit.store.workspace import Workspace
from benchkit.study.profiles import get_profile
from benchmarks.reproduction import ASPS13, PROMISE12, line, points, widest


def dsc(mask: np.ndarray, reference: Volume) -> float:
    return score_case(mask, reference.array, reference.spacing)[0].values["dsc"]


def fits_of(workspace: Workspace, board: Board, model: str, data: tuple[str, str]) -> list[StoredEntry]:
    """Those behind the board's row, and none of an older config or another budget."""
    if not (ranking := widest(board, data, model)) or len(ranking.table.folds) < FOLDS:
        sys.exit(f"{model} has no five-fold scores on {data[1]} at this profile.")
    row = next(row for row in ranking.table.ranked if row.name == model)
    stored = {(entry_name(one.entry), one.entry.fold, one.entry.seed): one for one in current_entries(workspace)}
    return [stored[entry_name(record.entry), record.entry.fold, record.entry.seed] for record in row.records]


def added_by_gland_slices(fits: list[StoredEntry], cases: dict[str, Case]) -> pd.Series:
    """For each patient, if the slices with no reference gland were not scored."""
    added = defaultdict(list)
    for stored in fits:
        for name in stored.scored():
            mask, reference = read_mask(stored.run.mask(stored.evaluation, name))[0].array, cases[name].read()[1]
            trimmed = mask * reference.array.any(axis=(1, 2), keepdims=True)
            added[name].append(dsc(trimmed, reference) - dsc(mask, reference))
    return pd.Series({name: np.mean(own) for name, own in added.items()})


def shared_scores(fits: list[StoredEntry], copies: dict[str, Case]) -> Iterator[tuple[str, bool, float]]:
    """For each fit and shared scan: its PROMISE12 name, whether the fit trained on it, and its DSC."""
    volumes = {name: case.read() for name, case in copies.items()}
    for stored in fits:
        with loaded([Trained([stored.run])], None, False, choose_devices(None)[0]) as model:
            for name, (scan, reference) in volumes.items():
                yield name, name not in stored.score_ids, dsc(model.segment(scan).labels, reference)


def main(workspace: Path, models: str = "cdanet,raunet,unet,slab-unet", profile: str = "cpu") -> None:
    space = Workspace.at(workspace).existing()
    board = benchkit.leaderboard(workspace, profile=profile, budget=get_profile(profile).budget)
    home, away = ({case.id: case for case in one.cases} for one in open_datasets(ASPS13, Reading(), space.cache))
    pairs = find_duplicates(list(away.values()), list(home.values()), space.cache)
    copies = {pair.case_b: away[pair.case_a] for pair in pairs}
    print(f"Added by gland slices alone; DSC on ASPS13 without and with its {len(copies)} shared scans;")
    print("and on those scans, what having trained on them adds")
    for model in models.split(","):
        fits = fits_of(space, board, model, PROMISE12)
        shared = pd.DataFrame(shared_scores(fits, copies), columns=["case", "seen", "dsc"])
        by_seen = shared.pivot_table("dsc", "case", "seen")
        scores = pd.concat(stored.record().scores for stored in fits_of(space, board, model, ASPS13))
        kept = scores.query("region == 'whole' and metric == 'dsc'").groupby("case", observed=True)["value"].mean()
        every = pd.concat([kept, shared.groupby("case")["dsc"].mean()])
        cells = (f"{kept.mean():.3f}", f"{every.mean():.3f}", points(by_seen[True] - by_seen[False]))
        print(line(f"`{model}`", points(added_by_gland_slices(fits, home)), *cells), flush=True)


if __name__ == "__main__":
    typer.run(main)
