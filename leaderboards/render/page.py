"""A board as one self-contained HTML page."""

import base64
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.analysis.metrics import METRICS, RANKED_BY
from benchkit.leaderboards.render.notes import provenance, table_notes
from benchkit.leaderboards.render.plots import ACROSS_TABLES, Plot
from benchkit.leaderboards.render.sheets import detail_sheets, generalisation_sheets, papers_sheet, ranking_sheet

OTHER_METRICS = [metric for metric in METRICS if metric != RANKED_BY]


class Picture(NamedTuple):
    caption: str
    media_type: str
    content: bytes

    @property
    def uri(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.content).decode()}"


def page(board: Board, plots: Sequence[Plot], overlays: Mapping[str, Sequence[Picture]]) -> str:
    def pictures(section: str) -> list[Picture]:
        return [Picture(plot.caption, "image/svg+xml", plot.files["svg"]) for plot in plots if plot.section == section]

    tables = [
        {
            "table": ranking.table,
            "notes": table_notes(ranking.table),
            "views": {view: ranking_sheet(ranking, *view, OTHER_METRICS) for view in ranking.views},
            "details": detail_sheets(ranking),
            "plots": pictures(ranking.table.id),
            "overlays": overlays.get(ranking.table.id, ()),
        }
        for ranking in board.rankings
    ]
    environment = Environment(
        loader=PackageLoader("benchkit.leaderboards.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("board.html").render(
        notes=board.notes,
        tables=tables,
        generalisation=generalisation_sheets(board.generalisation),
        heat_maps=pictures(ACROSS_TABLES),
        papers=papers_sheet(),
        provenance=provenance(board.tables),
    )
