"""The claims of docs/reproduction.md with their verdicts, from the published boards or from the given sources."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
import typer
from scipy import stats

import benchkit
from benchkit.data.labels import ZONES
from benchkit.leaderboards.analysis import statistics
from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.analysis.metrics import METRICS
from benchkit.leaderboards.analysis.ranking import Ranking
from benchkit.leaderboards.render.cells import p_value

BOARDS = Path(__file__).parent.parent / "leaderboards/published"
CLAIM_BOARDS = [BOARDS / name for name in ("promise12-5fold", "promise12-fold0", "promise12-sites", "msd-zones")]
PROMISE12, ASPS13, MSD = ("promise12", "promise12"), ("promise12", "nci-isbi"), ("msd-prostate", "msd-prostate")
NO_SEQUENCE = "cdanet (sequence=false)"
MAS_PARTS = {"unet-ag": "Attention gates", "unet-aspp": "ASPP", "unet-gn": "Group norm", "mas-unet": "All three"}
# The validation patients of PROMISE12's fold 0, on whom the defaults were chosen. Other folds test them.
TUNED_ON = ["Case05", "Case12", "Case15", "Case16", "Case28", "Case33", "Case39", "Case45"]


class Claim(NamedTuple):
    title: str
    paper: str  # its own difference, in points
    better: str
    other: str
    data: tuple[str, str] = PROMISE12  # trained on, and tested on
    key: tuple[str, str, str] = ("gland", "whole", "dsc")


def zone_claim(model: str, zone: str, metric: str) -> Claim:
    title = f"{MAS_PARTS[model]}, in {zone.upper()} {METRICS[metric].heading}"
    return Claim(title, "", f"{model} (batch=4)", "unet (batch=4)", MSD, (zone, "whole", metric))


CLAIMS = [
    Claim("U-Net beats FCN", "+7.7", "unet", "fcn"),
    Claim("U-Net-1 beats U-Net", "+2.6", "unet-1", "unet"),
    Claim("Residual blocks help", "+0.4", "resunet", "unet-1"),
    Claim("Attention gates help", "+0.8", "raunet", "resunet"),
    Claim("The cascade helps", "+2.7", "cdanet", "raunet"),
    Claim("It raises SA", "+4.7", "cdanet", "raunet", key=("gland", "whole", "sa")),
    Claim("It helps at the base", "by eye", "cdanet", "raunet", key=("gland", "base", "dsc")),
    Claim("It helps at the apex", "by eye", "cdanet", "raunet", key=("gland", "apex", "dsc")),
    Claim("Sequence correlation helps", "no DSC", "cdanet", NO_SEQUENCE),
    Claim("CDA-Net beats U-Net", "+6.5", "cdanet", "unet"),
    Claim("CDA-Net beats nnU-Net itself", "+1.3", "cdanet", "nnunet"),
    Claim("It beats `nnunet-style-2d`", "", "cdanet", "nnunet-style-2d"),
    Claim("It beats `nnunet-style-3d`", "", "cdanet", "nnunet-style-3d"),
    Claim("Residual blocks help on ASPS13", "+5.5", "resunet", "unet-1", ASPS13),
    Claim("Attention gates help on ASPS13", "+1.6", "raunet", "resunet", ASPS13),
    Claim("The cascade helps on ASPS13", "+0.6", "cdanet", "raunet", ASPS13),
    *(Claim(f"{part}, on PROMISE12's gland", "", model, "unet") for model, part in MAS_PARTS.items()),
    *(zone_claim(model, zone, "dsc") for zone in ZONES for model in MAS_PARTS),
    *(zone_claim("mas-unet", zone, metric) for zone in ZONES for metric in ("ppv", "sensitivity")),
]


def claim_board(sources: Sequence[Path]) -> Board:
    board = benchkit.leaderboard(*sources)
    if len({(table.conditions.profile, table.conditions.budget) for table in board.tables}) > 1:
        sys.exit("The sources must hold one profile and budget. Choose them with `benchkit leaderboard --out`.")
    return board


def row_of(ranking: Ranking, model: str) -> str | None:
    """nnU-Net is always run with options, and any other model must be the plain row."""
    names = [row.name for row in ranking.table.ranked]
    return next((name for name in names if name == model or (name.startswith("nnunet (") and model == "nnunet")), None)


def widest(board: Board, data: tuple[str, str], *models: str, split: str = "kfold") -> Ranking | None:
    """The table that ranks all these models on the most folds."""
    found = [
        ranking
        for ranking in board.rankings
        if ((own := ranking.table.conditions).train.name, own.test.name, own.split) == (*data, split)
        and all(row_of(ranking, model) for model in models)
    ]
    return max(found, key=lambda ranking: len(ranking.table.folds), default=None)


def in_points(mean: float, low: float, high: float) -> str:
    return f"{100 * mean:+z.1f} [{100 * low:+z.1f}, {100 * high:+z.1f}]".replace("-", "−")


def points(differences: pd.Series) -> str:
    """A mean of paired differences, with its 95% interval."""
    return in_points(differences.mean(), *stats.ttest_1samp(differences, 0).confidence_interval())


def claim_lines(board: Board) -> Iterator[str]:
    """Of the claims that the board can judge. Holm's correction is for all of them."""
    judged = {}
    for claim in CLAIMS:
        models = claim.better, claim.other
        if ranking := widest(board, claim.data, *models):
            compared = ranking.comparison(*claim.key)
            pair = [compared.scores[[compared.names.index(row_of(ranking, one))]] for one in models]
            gains = statistics.mean_of(pair[0], axis=1) > statistics.mean_of(pair[1], axis=1)
            judged[claim] = np.ravel(statistics.differences(*pair)), f"{gains.sum()} of {gains.size}"
    corrected = statistics.holm(np.array([found[-1] for found, _ in judged.values()]))
    for (claim, ((mean, low, high, _), gains)), p in zip(judged.items(), corrected, strict=True):
        verdict = "No difference shown" if p >= statistics.ALPHA else "**Confirmed**" if mean > 0 else "**Reversed**"
        yield line(claim.title, claim.paper, in_points(mean, low, high), gains, p_value(p).text, verdict)


def gland_dsc(ranking: Ranking) -> pd.DataFrame:
    return ranking.dsc("gland", "whole")


def transfer_lines(board: Board) -> Iterator[str]:
    """The two sets have other patients, so the interval is Welch's."""
    home, away = (widest(board, data, "cdanet") for data in (PROMISE12, ASPS13))
    if not home or not away:
        return
    at_home, elsewhere = gland_dsc(home), gland_dsc(away)
    for model in at_home.index.intersection(elsewhere.index):
        before, after = at_home.loc[model], elsewhere.loc[model]
        interval = stats.ttest_ind(after, before, equal_var=False).confidence_interval()
        change = in_points(after.mean() - before.mean(), *interval)
        yield line(f"`{model}`", f"{before.mean():.3f}", f"{after.mean():.3f}", change)


def site_lines(board: Board) -> Iterator[str]:
    """What each patient loses when the model has not seen their centre."""
    if away := widest(board, PROMISE12, split="site"):
        for model, dsc in gland_dsc(away).iterrows():
            if home := widest(board, PROMISE12, model):
                yield line(f"`{model}`", f"{dsc.mean():.3f}", points((dsc - gland_dsc(home).loc[model]).dropna()))


def untuned_lines(board: Board) -> Iterator[str]:
    if ranking := widest(board, PROMISE12):
        for model, dsc in gland_dsc(ranking).iterrows():
            yield line(f"`{model}`", f"{dsc.mean():.3f}", f"{dsc.drop(TUNED_ON, errors='ignore').mean():.3f}")


def line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def main(sources: Annotated[list[Path] | None, typer.Argument()] = None) -> None:
    board = claim_board(sources or CLAIM_BOARDS)
    tables = {
        "Claim, the paper's difference, ours, patients who gain, Holm's p, verdict": claim_lines,
        "DSC on PROMISE12, on ASPS13, and the change": transfer_lines,
        "DSC with each centre left out, and the change": site_lines,
        "DSC on all patients, and without those who chose the defaults": untuned_lines,
    }
    for heading, lines in tables.items():
        print(heading, *lines(board), "", sep="\n")


if __name__ == "__main__":
    typer.run(main)
