"""What the Markdown and LaTeX forms of a board hold, in order."""

from collections.abc import Iterator

from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.render.cells import Sheet
from benchkit.leaderboards.render.notes import table_notes
from benchkit.leaderboards.render.sheets import detail_sheets, generalisation_sheets, papers_sheet, whole_sheets


def sections(board: Board) -> Iterator[tuple[str, list[Sheet], list[str]]]:
    for ranking in board.rankings:
        yield ranking.table.title, whole_sheets(ranking) + detail_sheets(ranking), table_notes(ranking.table)
    if sheets := generalisation_sheets(board.generalisation):
        yield "Generalisation", sheets, []
    yield "For reference", [papers_sheet()], []
