"""The paired differences of docs/reproduction.md, as Markdown rows, from a workspace or a published board."""

from pathlib import Path

import numpy as np
import typer

import benchkit
from benchkit.data.masks import read_mask
from benchkit.metrics.suite import score_case
from benchkit.runs.cohort import registered_cases
from benchkit.runs.entries import current_entries
from benchkit.runs.job import mask_path
from benchkit.runs.workspace import Workspace
from leaderboards import statistics

CLAIMS = [
    ("unet", "fcn", "whole"),
    ("unet-1", "unet", "whole"),
    ("resunet", "unet-1", "whole"),
    ("raunet", "resunet", "whole"),
    *(("cdanet", "raunet", region) for region in ("whole", "base", "mid", "apex")),
    ("cdanet", "cdanet (sequence=false)", "whole"),
    ("cdanet", "nnunet-style-2d", "whole"),
    *((variant, "unet", "whole") for variant in ("unet-gn", "unet-ag", "unet-aspp", "mas-unet")),
]


def line(title: str, differences: np.ndarray) -> str:
    """In DSC points. The p-value is uncorrected."""
    ((low, high),), (p,) = statistics.mean_interval(100 * differences[None]), statistics.wilcoxon(differences[None])
    return f"| {title} | {100 * differences.mean():+.1f} [{low:+.1f}, {high:+.1f}] | {p:.3f} |"


def gland_slice_gains(workspace: Workspace) -> dict[str, list[float]]:
    """What each case would gain if slices with no reference gland were not scored. Needs the masks."""
    gains = {}
    for stored in current_entries(workspace):
        conditions = stored.entry.conditions
        if conditions.in_domain and conditions.split == "kfold":
            cases = registered_cases(workspace, conditions.test.digest)
            for case in (cases[name] for name in stored.scored()):
                mask, reference = read_mask(mask_path(stored.run, stored.evaluation, case))[0].array, case.read()[1]
                trimmed = mask * reference.array.any(axis=(1, 2), keepdims=True)
                before, after = (score_case(m, reference.array, reference.spacing)[0] for m in (mask, trimmed))
                gains.setdefault(stored.entry.model, []).append(after.values["dsc"] - before.values["dsc"])
    return gains


def main(source: Path) -> None:
    for ranking in benchkit.leaderboard(source).rankings:
        print(ranking.table.title)
        for better, other, region in CLAIMS:
            dsc = ranking.dsc("gland", region)
            if {better, other} <= set(dsc.index):
                print(line(f"`{better}` − `{other}`, {region}", (dsc.loc[better] - dsc.loc[other]).to_numpy()))
    print("Scoring only the slices that hold gland")
    for model, gains in gland_slice_gains(Workspace.at(source)).items():
        print(line(f"`{model}`", np.array(gains)))


if __name__ == "__main__":
    typer.run(main)
