"""Writing a board's files."""

import base64
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from leaderboards import plots
from leaderboards.board import Board
from leaderboards.export import write_csv
from leaderboards.metrics import METRICS, RANKED_BY
from leaderboards.notes import provenance, table_notes
from leaderboards.records import BoardError
from leaderboards.sheets import detail_sheets, generalisation_sheets, papers_sheet, ranking_sheet
from leaderboards.text import latex, markdown

PLOT_NAME = re.compile(r"([0-9a-f]{8}-[a-z]+|generalisation)\.(svg|pdf)")
OWN_FILES = ("index.html", "leaderboard.md", "leaderboard.tex", "leaderboard.csv", "scores.csv")


class Picture(NamedTuple):
    caption: str
    media_type: str
    content: bytes

    @property
    def uri(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.content).decode()}"


def publish(board: Board, folder: Path, overlays: Mapping[str, Sequence[Picture]] | None = None) -> None:
    """`overlays`, by table id, go into the page alone, so a later board without them leaves none behind."""
    if folder.is_file():
        raise BoardError(f"{folder} is a file. --out takes a folder.")
    if not (folder / "board.json").exists() and (taken := [name for name in OWN_FILES if (folder / name).exists()]):
        raise BoardError(f"{folder} is no board, and its {taken[0]} would be overwritten. Give another folder.")
    drawn: dict[str, bytes] = {}

    def keep(name: str, caption: str, figure: Figure) -> Picture:
        drawn.update({f"{name}.{kind}": plots.encode(figure, kind) for kind in ("svg", "pdf")})
        return Picture(caption, "image/svg+xml", drawn[f"{name}.svg"])

    with plots.style(), warnings.catch_warnings():  # type: ignore[attr-defined]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        tables = [
            {
                "table": ranking.table,
                "notes": table_notes(ranking.table),
                "views": {
                    view: ranking_sheet(ranking, *view, [m for m in METRICS if m != RANKED_BY])
                    for view in ranking.views
                },
                "details": detail_sheets(ranking),
                "plots": [keep(f"{ranking.table.id}-{name}", *plot) for name, *plot in plots.table_plots(ranking)],  # type: ignore[arg-type]
                "overlays": (overlays or {}).get(ranking.table.id, ()),
            }
            for ranking in board.rankings
        ]
        heat_map = plots.heat_map(board.generalisation)
        across = heat_map and keep("generalisation", "Gland DSC by test set and site. †: seen in training", heat_map)
    environment = Environment(
        loader=PackageLoader("leaderboards"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("board.html").render(
        notes=board.notes,
        tables=tables,
        generalisation=generalisation_sheets(board.generalisation),
        heat_map=across,
        papers=papers_sheet(),
        provenance=provenance(board.tables),
    )
    texts = {
        "board.json": board.provenance(),
        "index.html": page,
        "leaderboard.md": markdown(board),
        "leaderboard.tex": latex(board),
    }

    (folder / "plots").mkdir(parents=True, exist_ok=True)
    for old in (folder / "plots").iterdir():
        if PLOT_NAME.fullmatch(old.name) and old.name not in drawn:
            old.unlink()
    write_csv(board.scores, folder / "scores.csv")
    contents = {name: text.encode() for name, text in texts.items()} | {f"plots/{n}": data for n, data in drawn.items()}
    for name, content in contents.items():
        scratch = folder / ".partial"
        scratch.write_bytes(content)
        scratch.replace(folder / name)
    write_csv(board.leaderboard, folder / "leaderboard.csv")
