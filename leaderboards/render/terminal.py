"""A board on a terminal."""

from collections.abc import Iterable
from dataclasses import replace

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from benchkit.common.plain import plain
from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.render.cells import Cell, Sheet
from benchkit.leaderboards.render.details import figures_sheet
from benchkit.leaderboards.render.notes import table_notes
from benchkit.leaderboards.render.paper import paper_sheets
from benchkit.leaderboards.render.transfer import generalisation_sheets

GAP = 2


def grid(sheet: Sheet) -> Grid:
    table = Grid(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    marked = [any(row[column].mark == "*" for row in sheet.rows) for column in range(len(sheet.headings))]
    for column, label in enumerate(sheet.labels):
        table.add_column(Text(plain(label)), justify="left" if sheet.is_text(column) else "right", overflow="fold")
    for row in sheet.rows:
        table.add_row(*map(_text, row, marked))
    return table


def _text(cell: Cell, is_marked_column: bool) -> Text:
    aside = f" {plain(cell.aside)}" if cell.aside else ""
    mark = cell.mark or (" " if is_marked_column else "")  # a space that is not trimmed, so that the digits line up
    return Text.assemble((plain(cell.text), "bold" if cell.strong else ""), mark, (aside, "dim"))


def print_board(board: Board, console: Console) -> None:
    def say(lines: Iterable[str], style: str) -> None:
        for line in lines:
            console.print(Text(plain(line), style=style), soft_wrap=True)

    def show(title: str, sheets: list[Sheet], notes: list[str]) -> None:
        """Each note is said once, under the first sheet that it holds for."""
        said: set[str] = set()
        console.print()
        say([title], "bold")
        for sheet in sheets:
            say([sheet.title], "italic")
            for panel in _fitted(sheet, console.width):
                console.print(grid(panel))
            say((note for note in sheet.notes if note not in said), "dim")
            said.update(sheet.notes)
            console.print()
        say(notes, "dim")

    for ranking in board.rankings:
        sheets = [sheet for sheet in paper_sheets(ranking, board.view) if not _ranks_nothing(sheet)]
        sheets = sheets if board.view.spread else list(map(_with_first_spread, sheets))
        sheets += [sheet for sheet in (figures_sheet(ranking),) if sheet.rows]
        show(ranking.table.title, sheets, table_notes(ranking.table))
    if board.goes_away and (sheets := generalisation_sheets(board.generalisation)):
        show("Generalisation", [_turned(sheet) for sheet in sheets], [])
    say(board.notes, "dim")


def _ranks_nothing(sheet: Sheet) -> bool:
    """A row that stands alone is first, so its table is worth showing only for its seeds or its empty masks."""
    return sheet.ranks and len(sheet.rows) == 1 and not any(cell.value for cell in sheet.rows[0][2:])


def _with_first_spread(sheet: Sheet) -> Sheet:
    """Only the first metric keeps its spread, so that a table fits on one screen."""
    if sheet.ranks:
        return sheet
    kept = sheet.keys + (sheet.spans[1][1] if sheet.groups else 1)
    return replace(sheet, rows=[[*row[:kept], *(cell._replace(aside="") for cell in row[kept:])] for row in sheet.rows])


def _fitted(sheet: Sheet, width: int) -> list[Sheet]:
    """As few panels as fit, so that no column is lost. A long name may wrap."""

    def needed(panel: Sheet) -> int:
        texts = zip(panel.labels, *([cell.inline for cell in row] for row in panel.rows), strict=True)
        widths = [max(map(cell_len, column)) + GAP for column in texts]
        return min(widths[0], width // 3) + sum(widths[1:])

    choices = map(sheet.panels, range(1, len(sheet.headings)))
    return next((panels for panels in choices if max(map(needed, panels)) <= width), sheet.panels(len(sheet.headings)))


def _turned(sheet: Sheet) -> Sheet:
    """Sites down the page, when they outnumber the models."""
    if len(sheet.headings) <= len(sheet.rows) + 1:
        return sheet
    names, *columns = zip(*sheet.rows, strict=True)
    rows = [
        [names[0]._replace(text=heading), *cells] for heading, cells in zip(sheet.headings[1:], columns, strict=True)
    ]
    return Sheet(sheet.title, ["Tested on", *(name.text for name in names)], rows, sheet.notes)
