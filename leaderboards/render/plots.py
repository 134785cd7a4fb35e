"""The board's plots, as matplotlib figures."""

import io
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from benchkit.common.plain import plain
from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.analysis.generalisation import tested_away
from benchkit.leaderboards.analysis.ranking import Ranking
from benchkit.leaderboards.analysis.statistics import ALPHA
from benchkit.leaderboards.analysis.tables import HEADLINE
from benchkit.leaderboards.render.sheets import place_name

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.hashsalt": "leaderboards",
    "pdf.fonttype": 42,
}
STAMPS = {"svg": ("Date", "Creator", "Type", "Format"), "pdf": ("CreationDate",)}  # left out, so that files repeat
ACROSS_TABLES = "generalisation"
BLUE, ORANGE, GREY = "#2a6fb0", "#d9822b", "#e6e8eb"
MAX_ANNOTATED = 16
MAX_DOTS = 3000


class Plot(NamedTuple):
    section: str  # a table's id, or ACROSS_TABLES
    name: str
    caption: str
    files: dict[str, bytes]  # by extension


def board_plots(board: Board) -> list[Plot]:
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        plots = [
            Plot(ranking.table.id, f"{ranking.table.id}-{name}", caption, _files(figure))
            for ranking in board.rankings
            for name, caption, figure in _table_figures(ranking)
        ]
        if across := heat_map(board.generalisation):
            caption = "Gland DSC by test set and site. †: seen in training"
            plots.append(Plot(ACROSS_TABLES, ACROSS_TABLES, caption, _files(across)))
    return plots


def _files(figure: Figure) -> dict[str, bytes]:
    files = {}
    for kind, stamps in STAMPS.items():
        figure.savefig(
            buffer := io.BytesIO(), format=kind, metadata=dict.fromkeys(stamps), dpi=150, bbox_inches="tight"
        )
        files[kind] = buffer.getvalue()
    return files


def _table_figures(ranking: Ranking) -> Iterator[tuple[str, str, Figure]]:
    """A name, a caption and a figure for each plot that the table has data for."""
    if HEADLINE[:2] not in ranking.views:
        return
    yield ("cases", "Whole-gland DSC of each patient, with the mean and its 95% interval", distributions(ranking))
    if len(ranking.table.ranked) > 1:
        caption = "p-values for whole-gland DSC, corrected over all pairs. Blue: the row is better; orange: worse"
        yield "significance", caption, significance(ranking)
    if any(row.cost for row in ranking.table.ranked):
        yield "cost", "Whole-gland DSC against the cost of one fit", cost(ranking)


def distributions(ranking: Ranking) -> Figure:
    dsc = ranking.dsc(*HEADLINE[:2])
    figure = Figure(figsize=(5.5, 0.7 + 0.3 * len(dsc)))
    axes = figure.subplots()
    heights = np.arange(len(dsc))[:, None] + np.random.RandomState(0).uniform(-0.25, 0.25, dsc.shape[1])
    crowded = dsc.size > MAX_DOTS
    axes.scatter(
        dsc.to_numpy(), heights, s=4 if crowded else 14, color=BLUE, alpha=0.45, linewidths=0, rasterized=crowded
    )
    summary = ranking.summary.loc[[(name, *HEADLINE) for name in dsc.index]]
    axes.hlines(range(len(dsc)), summary["low"], summary["high"], color="black", linewidth=1.2)
    axes.plot(summary["mean"], range(len(dsc)), "D", color="black", markersize=4)
    axes.set_yticks(range(len(dsc)), _labels(dsc.index))
    axes.set(xlabel="DSC", ylim=(len(dsc) - 0.4, -0.6))
    axes.grid(axis="x", color=GREY)
    axes.set_axisbelow(True)
    return figure


def significance(ranking: Ranking) -> Figure:
    comparison = ranking.comparison(*HEADLINE[:2])
    matrix = comparison.matrix
    verdict = np.where(matrix.isna(), np.nan, comparison.favoured * (matrix < ALPHA))
    figure, axes = _grid(matrix, min(0.42, 9 / len(matrix)))
    axes.pcolormesh(verdict, cmap=ListedColormap([ORANGE, GREY, BLUE]), vmin=-1, vmax=1, edgecolors="white")
    if len(matrix) <= MAX_ANNOTATED:
        for (row, column), p in np.ndenumerate(matrix.to_numpy()):
            if row != column:
                colour = "white" if p < ALPHA else "black"
                axes.text(
                    column + 0.5,
                    row + 0.5,
                    "<.01" if p < 0.01 else f"{p:.2f}",
                    ha="center",
                    va="center",
                    color=colour,
                    size=7,
                )
    return figure


def cost(ranking: Ranking) -> Figure:
    rows = [row for row in ranking.table.ranked if row.cost]
    figure = Figure(figsize=(7.5, 3.2))
    panels = figure.subplots(1, 2, sharey=True)
    measures = (("train_seconds", 60, "Training (min)"), ("parameters", 1e6, "Parameters (millions)"))
    for axes, (key, unit, label) in zip(panels, measures, strict=True):
        for number, row in enumerate(rows):
            point = (row.cost[key] / unit, ranking.table.means[row.name, *HEADLINE])
            axes.plot(*point, "osD^v"[number // 10 % 5], color=f"C{number % 10}", label=_labels([row.name])[0])
        axes.set(xlabel=label, xlim=(0, None))
        axes.grid(color=GREY)
    panels[0].set_ylabel("DSC")
    lines = panels[1].get_lines()
    names = [str(line.get_label()) for line in lines]
    panels[1].legend(lines, names, loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False, ncols=1 + len(rows) // 18)
    return figure


def heat_map(frame: pd.DataFrame) -> Figure | None:
    """Gland DSC by model and training set against test set and site."""
    lines = tested_away(frame[frame["structure"] == "gland"])
    if lines.empty:
        return None
    setting = lines["setting"] if lines["setting"].nunique() > 1 else ""
    lines = lines.assign(
        place=lines.apply(place_name, axis=1), fit=(lines["model"] + " | " + lines["train_set"] + " " + setting)
    )
    dsc, seen = (lines.pivot_table(value, "fit", "place") for value in ("dsc", "seen"))
    figure, axes = _grid(dsc, 0.55)
    low = min(float(dsc.min(axis=None)), 0.8)
    axes.pcolormesh(dsc, cmap="Blues", vmin=low, vmax=1, edgecolors="white")
    for (row, column), value in np.ndenumerate(dsc.to_numpy()):
        if not np.isnan(value):
            colour = "white" if value > (low + 1) / 2 else "black"
            text = f"{value:.2f}{'†' * bool(seen.iloc[row, column])}"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=8)
    return figure


def _grid(frame: pd.DataFrame, cell_inches: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(cell_inches * frame.shape[1], min(cell_inches, 0.36) * frame.shape[0]))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, frame.shape[1]), ylim=(frame.shape[0], 0), frame_on=False)
    axes.set_xticks(np.arange(frame.shape[1]) + 0.5, _labels(frame.columns), rotation=45, ha="right")
    axes.set_yticks(np.arange(frame.shape[0]) + 0.5, _labels(frame.index))
    axes.tick_params(length=0)
    return figure, axes


def _labels(names: "pd.Index | list[str]") -> list[str]:
    return [plain(str(name))[:70] for name in names]
