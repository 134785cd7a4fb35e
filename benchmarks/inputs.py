"""Large made-up inputs for the scaling benchmark."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchkit.common.csvs import write_csv
from benchkit.common.parallel import in_parallel
from benchkit.common.records import write_record
from benchkit.data.formats.io import write_volume
from benchkit.data.sources.phantom import SITES, make_case
from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.stored import BoardRecord
from tests.results import around, record


def large_board(folder: str) -> None:
    records = [record(f"model {n}", around(0.7 + n / 250, 500, n), structures=("gland", "pz", "tz")) for n in range(50)]
    for seed, made in enumerate(records):
        made.scores["value"] += np.random.default_rng(seed).uniform(-0.02, 0.02, len(made.scores))
    board = Board(records)
    write_csv(board.scores, Path(folder, "scores.csv"))
    entries = [made.entry for made in board.records]
    write_record(
        Path(folder, "board.json"), BoardRecord(focus=None, notes=[], scores=len(board.scores), entries=entries)
    )


def large_phantoms(folder: str, count: str, first: str) -> None:
    """Scans from seed `first` on. A set that starts above 0 is cropped, so that shared scans are no exact copies."""
    site = replace(SITES[0], spacing=(3.6, 1.25, 1.25), shape=(24, 160, 160))

    def write(seed: int) -> str:
        for kind, volume in zip(("image", "label"), make_case(site, seed), strict=True):
            array = volume.array[..., 12:, :-9] if int(first) else volume.array
            write_volume(replace(volume, array=array), Path(folder, f"{seed}-{kind}.nii"))
        return f"{seed},{seed}-image.nii,{seed}-label.nii"

    lines = in_parallel(write, range(int(first), int(first) + int(count)), "Writing phantoms")
    text = "\n".join(["case,image,label", *lines])
    Path(folder, "cases.csv").write_text(text)
