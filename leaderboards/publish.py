"""Writing a board's files."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchkit.common.atomic import atomic
from benchkit.common.csvs import write_csv
from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.render.latex import latex
from benchkit.leaderboards.render.markdown import markdown
from benchkit.leaderboards.render.page import Picture, page
from benchkit.leaderboards.render.plots import board_plots
from benchkit.store.results import BoardError

PLOT_NAME = re.compile(r"([0-9a-f]{8}-[a-z]+|generalisation)\.(svg|pdf)")
OWN_FILES = ("index.html", "leaderboard.md", "leaderboard.tex", "leaderboard.csv", "scores.csv")


def publish(board: Board, folder: Path, overlays: Mapping[str, Sequence[Picture]] | None = None) -> None:
    """`overlays`, by table id, go into the page alone, so a later board without them leaves none behind."""
    if folder.is_file():
        raise BoardError(f"{folder} is a file. --out takes a folder.")
    if not (folder / "board.json").exists() and (taken := [name for name in OWN_FILES if (folder / name).exists()]):
        raise BoardError(f"{folder} is no board, and its {taken[0]} would be overwritten. Give another folder.")
    plots = board_plots(board)
    texts = {
        "board.json": board.provenance(),
        "index.html": page(board, plots, overlays or {}),
        "leaderboard.md": markdown(board),
        "leaderboard.tex": latex(board),
    }
    contents = {folder / name: text.encode() for name, text in texts.items()}
    contents |= {folder / "plots" / f"{plot.name}.{kind}": data for plot in plots for kind, data in plot.files.items()}

    for old in folder.glob("plots/*"):
        if PLOT_NAME.fullmatch(old.name) and old not in contents:
            old.unlink()
    # board.json comes first: without it, a folder that was left half written could not be written again.
    for path, content in contents.items():
        with atomic(path) as scratch:
            scratch.write_bytes(content)
    write_csv(board.scores, folder / "scores.csv")
    write_csv(board.leaderboard, folder / "leaderboard.csv")
