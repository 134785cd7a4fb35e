"""A board on a terminal."""

from collections.abc import Iterable
from dataclasses import replace

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from benchkit.common.plain import plain
from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.analysis.tables import Table
from benchkit.leaderboards.render.cells import Cell, Sheet
from benchkit.leaderboards.render.notes import table_notes
from benchkit.leaderboards.render.sheets import figures_sheet, generalisation_sheets, row_name, whole_sheets

# In order of importance: a narrow terminal shows only the first few.
TERMINAL_COLUMNS = (
    "Rank",
    "Model",
    "DSC",
    "95% CI",
    "HD95 (mm)",
    "Missed",
    "Seed SD",
    "Δ DSC",
    "p",
    "n",
    "SD",
    "ASSD (mm)",
    "Spurious",
)


def grid(sheet: Sheet) -> Grid:
    table = Grid(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column, heading in enumerate(sheet.headings):
        table.add_column(Text(plain(heading)), justify="left" if sheet.is_text(column) else "right", overflow="fold")
    for row in sheet.rows:
        table.add_row(*(Text(plain(cell.text), style="bold" if cell.strong else "") for cell in row))
    return table


def print_board(board: Board, console: Console) -> None:
    def say(lines: Iterable[str], style: str) -> None:
        for line in lines:
            console.print(Text(plain(line), style=style), soft_wrap=True)

    def show(title: str, sheets: list[Sheet], notes: list[str]) -> None:
        """A note that holds for only some of the sheets stands under each of those, and the others at the end."""
        noted = [sheet.notes for sheet in sheets if sheet.notes]
        shared = [note for own in noted[:1] for note in own if all(note in other for other in noted)]
        console.print()
        say([title], "bold")
        for sheet in sheets:
            say([sheet.title], "italic")
            console.print(grid(sheet))
            say((note for note in sheet.notes if note not in shared), "dim")
            console.print()
        say([*shared, *notes], "dim")

    say(board.notes, "dim")
    for ranking in board.rankings:
        sheets = [_fitted(sheet, ranking.table, console) for sheet in whole_sheets(ranking)]
        sheets += [sheet for sheet in (figures_sheet(ranking),) if sheet.rows]
        show(ranking.table.title, sheets, table_notes(ranking.table))
    if sheets := generalisation_sheets(board.generalisation):
        show("Generalisation", [_turned(sheet) for sheet in sheets], [])


def _fitted(sheet: Sheet, table: Table, console: Console) -> Sheet:
    """Where the terminal is too narrow, marks move to a note, and then the last columns go."""

    def fits(candidate: Sheet) -> bool:
        return console.measure(grid(candidate), options=console.options.update_width(10_000)).maximum <= console.width

    if fits(whole := sheet.only(TERMINAL_COLUMNS)):
        return whole
    sheet = _marks_as_note(sheet, table)
    shown = [sheet.only(TERMINAL_COLUMNS[:count]) for count in range(len(TERMINAL_COLUMNS), 3, -1)]
    narrower = next(filter(fits, shown), shown[-1])
    if narrower.headings == whole.headings:
        return narrower
    return replace(
        narrower, notes=[*narrower.notes, "Widen the terminal, or use `leaderboard --out`, for all columns."]
    )


def _marks_as_note(sheet: Sheet, table: Table) -> Sheet:
    marked = {row_name(table, row): row for row in table.rows if table.marks(row) and row.entry.kind == "trained"}
    if not marked:
        return sheet
    cells = [[Cell(f"{marked[c.text].name} *") if c.text in marked else c for c in line] for line in sheet.rows]
    note = "; ".join(f"{row.name}: {', '.join(table.marks(row))}" for row in marked.values())
    return replace(sheet, rows=cells, notes=[f"* {note}.", *sheet.notes])


def _turned(sheet: Sheet) -> Sheet:
    """Sites down the page, when they outnumber the models."""
    if len(sheet.headings) <= len(sheet.rows) + 1:
        return sheet
    names, *columns = zip(*sheet.rows, strict=True)
    rows = [
        [names[0]._replace(text=heading), *cells] for heading, cells in zip(sheet.headings[1:], columns, strict=True)
    ]
    return Sheet(sheet.title, ["Tested on", *(name.text for name in names)], rows, sheet.notes)
