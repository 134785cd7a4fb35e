"""Printing results. Tables go to standard output, and everything else to standard error."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console

    from benchkit.leaderboards.analysis.board import Board

PIPED_WIDTH = 170


def console() -> Console:
    from rich.console import Console

    terminal = Console(markup=False, highlight=False, emoji=False)
    if not terminal.is_terminal:
        terminal.width = PIPED_WIDTH
    return terminal


def print_frame(frame: pd.DataFrame, digits: int = 3) -> None:
    from benchkit.leaderboards.render.cells import Cell, Sheet, number
    from benchkit.leaderboards.render.terminal import grid

    forms = {float: f".{digits}f", int: "d"}
    rows = [
        [number(cell, forms[type(cell)]) if type(cell) in forms else Cell(str(cell)) for cell in row]
        for row in frame.itertuples(index=False)
    ]
    console().print(grid(Sheet("", [str(name).replace("_", " ") for name in frame.columns], rows)))


def print_lines(frame: pd.DataFrame) -> None:
    """Text columns, one unbroken line a row however narrow the terminal, so that a path can be copied."""
    from benchkit.common.plain import plain

    rows = [[plain(cell) for cell in row] for row in frame.itertuples(index=False)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_definitions(entries: Iterable[tuple[str, str, str]]) -> None:
    """A name and its description, with the details indented below."""
    from rich.padding import Padding
    from rich.text import Text

    from benchkit.common.plain import plain

    terminal = console()
    for name, description, details in entries:
        terminal.print(Text.assemble((plain(name), "bold"), "  ", plain(description)))
        terminal.print(Padding.indent(Text(plain(details), style="dim"), 4))


def print_board(board: Board) -> None:
    from benchkit.leaderboards.render import terminal

    terminal.print_board(board, console())


def check_csv(path: Path | None, columns: Sequence[str]) -> None:
    """Before the work, so that a slip costs neither time nor a file."""
    from benchkit.common.csvs import check_replaceable

    if path is not None:
        check_replaceable(path, columns)


def save_csv(frame: pd.DataFrame, path: Path | None) -> None:
    from benchkit.common.csvs import write_csv

    if path is not None:
        write_csv(frame, path)
        tell([f"Wrote {path}."])


def tell(lines: Iterable[str]) -> None:
    from benchkit.common.progress import say

    for line in lines:
        say(line)


def finish(failures: list[str]) -> None:
    tell(f"Failed: {failure}" for failure in failures)
    if failures:
        raise typer.Exit(1)
