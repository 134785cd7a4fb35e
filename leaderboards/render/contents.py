"""What a board holds, in order, for every format."""

from typing import NamedTuple

from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.analysis.ranking import Ranking
from benchkit.leaderboards.render.cells import Sheet
from benchkit.leaderboards.render.details import detail_sheets, papers_sheet
from benchkit.leaderboards.render.names import GENERALISATION, REFERENCE, table_names
from benchkit.leaderboards.render.notes import table_notes
from benchkit.leaderboards.render.paper import ablation_sheets, paper_sheets
from benchkit.leaderboards.render.transfer import generalisation_sheets, matrix_sheets


class Section(NamedTuple):
    title: str
    name: str  # starts the names of its files
    sheets: list[Sheet]
    details: list[Sheet]
    notes: list[str]
    ranking: Ranking | None = None


def sections(board: Board) -> list[Section]:
    names, found = table_names(board.tables), []
    for ranking in board.rankings:
        table = ranking.table
        sheets = paper_sheets(ranking, board.view) + ablation_sheets(ranking, board.view)
        notes = [*board.notes, *table_notes(table)]
        found.append(Section(table.title, names[table.id], sheets, detail_sheets(ranking), notes, ranking))
    if board.goes_away and (details := generalisation_sheets(lines := board.generalisation)):
        found.append(Section("Generalisation", GENERALISATION, matrix_sheets(lines), details, []))
    return [*found, Section("For reference", REFERENCE, [], [papers_sheet()], [])]
