"""The board's figures. Each is one column wide, and tells its marks apart by shape or lightness, never by hue."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from benchkit.common.plain import plain
from benchkit.leaderboards.analysis.ranking import Ranking
from benchkit.leaderboards.analysis.tables import HEADLINE
from benchkit.leaderboards.render.cells import Sheet
from benchkit.leaderboards.render.contents import Section
from benchkit.leaderboards.render.names import GENERALISATION, distinct

STYLE: dict[Any, Any] = {
    "font.size": 7,
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "svg.hashsalt": "leaderboards",
    "pdf.fonttype": 42,
}
STAMPS = {"svg": ("Date", "Creator", "Type", "Format"), "pdf": ("CreationDate",)}  # left out, so that files repeat
COLUMN_INCHES = 3.45
LETTER_INCHES, LINE_INCHES = 0.059, 0.115
NAME_LETTERS = 24
BLUE, DARK, PALE, GREY = "#2a6fb0", "#12355b", "#f3c98b", "#f2f3f5"
MAX_ANNOTATED = 16
MAX_DOTS = 3000


class Plot(NamedTuple):
    section: str
    name: str
    caption: str
    files: dict[str, bytes]  # by extension


def board_plots(sections: Sequence[Section]) -> list[Plot]:
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        made = [(section.name, *figure) for section in sections for figure in _figures(section)]
        names = distinct([f"{section}-{name}" for section, name, _, _ in made])
        return [
            Plot(section, name, caption, _files(figure))
            for name, (section, _, caption, figure) in zip(names, made, strict=True)
        ]


def _files(figure: Figure) -> dict[str, bytes]:
    files = {}
    for kind, stamps in STAMPS.items():
        figure.savefig(buffer := io.BytesIO(), format=kind, metadata=dict.fromkeys(stamps), dpi=300)
        files[kind] = buffer.getvalue()
    return files


def _figures(section: Section) -> Iterator[tuple[str, str, Figure]]:
    """A name, a caption and a figure for each plot that the section has data for."""
    if section.name == GENERALISATION:
        yield from ((sheet.name, sheet.title, heat_map(sheet)) for sheet in section.sheets)
    if (ranking := section.ranking) and HEADLINE[:2] in ranking.views:
        caption = "Whole-gland DSC of each patient, with the mean and its 95% interval"
        yield "dsc-by-patient", caption, distributions(ranking)
        if any(row.cost for row in ranking.table.ranked):
            yield "dsc-against-time", "Whole-gland DSC against the training time of one fit", against_time(ranking)
        if len(ranking.table.ranked) > 1:
            caption = "Whole-gland DSC: the row is better (+) or worse (−) than the column, at 5% over all pairs"
            yield "significance", caption, significance(ranking)


def distributions(ranking: Ranking) -> Figure:
    dsc = ranking.dsc(*HEADLINE[:2])
    axes = _labelled_rows(_wrapped(dsc.index), below=0.36)
    heights = np.arange(len(dsc))[:, None] + 0.5 + np.random.RandomState(0).uniform(-0.28, 0.28, dsc.shape[1])
    crowded = dsc.size > MAX_DOTS
    size = 2 if crowded else 6
    axes.scatter(dsc.to_numpy(), heights, s=size, color=BLUE, alpha=0.4, linewidths=0, rasterized=crowded)
    mean, low, high = _headline(ranking, list(dsc.index))
    axes.hlines(np.arange(len(dsc)) + 0.5, low, high, color="black", linewidth=1)
    axes.plot(mean, np.arange(len(dsc)) + 0.5, "D", color="black", markersize=2.8)
    axes.locator_params(axis="x", nbins=5)
    axes.set(xlabel="DSC")
    return _figure_of(axes)


def significance(ranking: Ranking) -> Figure:
    comparison = ranking.comparison(*HEADLINE[:2])
    verdict = comparison.verdicts
    axes = _labelled_rows(_wrapped(_numbered(comparison.names)), below=0.2)
    axes.pcolormesh(
        verdict, cmap=ListedColormap([PALE, GREY, DARK]), vmin=-1, vmax=1, edgecolors="white", linewidth=0.5
    )
    numbers = range(0, len(verdict), 1 + len(verdict) // MAX_ANNOTATED)
    axes.set_xticks(np.add(numbers, 0.5), [str(number + 1) for number in numbers], size=6)
    for sign, marker, colour in ((1, "+", "white"), (-1, "_", "black")):
        rows, columns = np.nonzero(verdict == sign)
        axes.plot(columns + 0.5, rows + 0.5, marker, color=colour, markersize=min(5, 70 / len(verdict)))
    axes.set(frame_on=False)
    axes.tick_params(length=0)
    return _figure_of(axes)


def against_time(ranking: Ranking) -> Figure:
    """Points carry their rank, since no set of colours tells a dozen apart."""
    ranked = ranking.table.ranked
    timed = {number: row for number, row in enumerate(ranked, 1) if row.cost}
    key = _wrapped([f"{number}  {row.name}" for number, row in timed.items()], 28)
    halves = ["\n".join(key[: (len(key) + 1) // 2]), "\n".join(key[(len(key) + 1) // 2 :])]
    key_inches = LINE_INCHES * max(half.count("\n") + 1 for half in halves) + 0.08
    axes = _axes(0.5, 1.9, below=0.38 + key_inches)
    minutes = np.maximum([row.cost["train_seconds"] / 60 for row in timed.values()], 0.01)
    mean, low, high = _headline(ranking, [row.name for row in timed.values()])
    axes.vlines(minutes, low, high, color="#b8bec6", linewidth=0.6, zorder=1)
    axes.scatter(minutes, mean, s=70, color="white", edgecolors=DARK, linewidths=0.7, zorder=2)
    for number, x, y in zip(timed, minutes, mean, strict=True):
        axes.text(x, y, str(number), ha="center", va="center_baseline", size=5.5)
    axes.set(xscale="log", xlabel="Training time (minutes)", ylabel="DSC")
    axes.set_xlim(minutes.min() / 1.6, minutes.max() * 1.6)
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if minutes.max() > 100 * minutes.min() else (1, 2, 5)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")
    axes.locator_params(axis="y", nbins=5)
    figure = _figure_of(axes)
    for left, half in zip((0.02, 0.51), halves, strict=True):
        figure.text(left, (key_inches - 0.04) / figure.get_figheight(), half, va="top", size=6.5)
    return figure


def heat_map(sheet: Sheet) -> Figure:
    """Of a matrix of sources by targets."""
    cells, targets = [row[sheet.keys :] for row in sheet.rows], sheet.headings[sheet.keys :]
    dsc = np.array([[cell.value for cell in row] for row in cells], float)
    labels = _wrapped([f"{model.text}, from {source.text}" for model, source, *_ in sheet.rows])
    letters = max(3, int((COLUMN_INCHES - _margin(labels)) / len(targets) / LETTER_INCHES))
    headings = _wrapped(targets, letters)
    axes = _labelled_rows(labels, below=0.24 + LINE_INCHES * max(text.count("\n") + 1 for text in headings))
    low = min(np.nanmin(dsc), 0.8)
    axes.pcolormesh(dsc, cmap="Blues", vmin=low, vmax=1, edgecolors="white", linewidth=0.5)
    for (row, column), value in np.ndenumerate(dsc):
        if not np.isnan(value) and len(targets) <= MAX_ANNOTATED // 2:
            text, colour = f"{value:.2f}{cells[row][column].mark}", "white" if value > 0.4 * low + 0.6 else "black"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=6.5)
    axes.set_xticks(np.arange(len(targets)) + 0.5, headings)
    axes.set(frame_on=False, xlabel="Tested on")
    axes.tick_params(length=0)
    return _figure_of(axes)


def _headline(ranking: Ranking, names: Sequence[str]) -> np.ndarray:
    return np.array([[ranking.figures(name, *HEADLINE)[key] for name in names] for key in ("mean", "low", "high")])


def _axes(left: float, height: float, below: float) -> Axes:
    """In inches. A layout engine would draw each figure twice more."""
    figure = Figure(figsize=(COLUMN_INCHES, total := below + height + 0.06))
    return figure.add_axes((left / COLUMN_INCHES, below / total, 0.97 - left / COLUMN_INCHES, height / total))


def _labelled_rows(labels: Sequence[str], below: float) -> Axes:
    row_inches = max(0.19, LINE_INCHES * max(label.count("\n") + 1 for label in labels) + 0.02)
    axes = _axes(_margin(labels), row_inches * len(labels), below)
    axes.set_yticks(np.arange(len(labels)) + 0.5, labels)
    axes.set_ylim(len(labels), 0)
    return axes


def _margin(labels: Sequence[str]) -> float:
    letters = (sum(1.25 if letter.isupper() else 1 for letter in line) for one in labels for line in one.split("\n"))
    return 0.14 + LETTER_INCHES * max(letters)


def _figure_of(axes: Axes) -> Figure:
    assert isinstance(axes.figure, Figure)
    return axes.figure


def _numbered(names: Iterable[str]) -> list[str]:
    return [f"{name} ({number})" for number, name in enumerate(names, 1)]


def _wrapped(names: Iterable[str], letters: int = NAME_LETTERS) -> list[str]:
    return [textwrap.fill(plain(name), letters, max_lines=4, placeholder="…") for name in names]
