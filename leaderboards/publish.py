"""Writing a board's files: all or none, and over nothing but an earlier board's own."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchkit.common.atomic import write_together
from benchkit.common.csvs import csv_text
from benchkit.common.errors import InputError, some
from benchkit.common.files import file_digest
from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.analysis.studies import not_replayable, replaying
from benchkit.leaderboards.render.bibliography import bibtex
from benchkit.leaderboards.render.contents import sections
from benchkit.leaderboards.render.latex import latex, latex_tables, methods_latex
from benchkit.leaderboards.render.markdown import markdown
from benchkit.leaderboards.render.page import Picture, page
from benchkit.leaderboards.render.plots import board_plots
from benchkit.leaderboards.stored import RECORD, BoardRecord, published_entries
from benchkit.store.migrations import read_versioned
from benchkit.study.study_file import study_text

FILES_IN_FORMAT_1 = ("index.html", "leaderboard.md", "leaderboard.tex", "leaderboard.csv", "scores.csv")
PLOTS_IN_FORMAT_1 = ("cases", "significance", "cost")


def publish(board: Board, folder: Path, overlays: Mapping[str, Sequence[Picture]] | None = None) -> None:
    """`overlays`, by table id, go into the page alone, so a later board without them leaves none behind."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. --out takes a folder.")
    if (folder / "workspace.json").exists():
        raise InputError(f"{folder} is a workspace, which holds patients' files. Publish into a folder of its own.")
    earlier = _earlier_files(folder)
    contents = _contents(board, folder, overlays or {})
    # A file that already has its new content is left from a publishing that was killed.
    taken = [
        name
        for name, content in contents.items()
        if (path := folder / name).exists()
        and path not in earlier
        and not (path.is_file() and path.read_bytes() == content)
    ]
    if taken:
        raise InputError(
            f"In {folder}, these are not as benchkit wrote them, and would be overwritten: {some(taken)}. "
            "Move them, or give another --out."
        )
    write_together({folder / name: content for name, content in contents.items()})
    for outdated in earlier - {folder / name for name in contents}:
        outdated.unlink()


def _contents(board: Board, folder: Path, overlays: Mapping[str, Sequence[Picture]]) -> dict[str, bytes]:
    parts, entries = sections(board), published_entries(board, folder)
    plots, pictures = board_plots(parts), {name: list(own) for name, own in overlays.items()}
    for plot in plots:
        pictures.setdefault(plot.section, []).append(Picture(plot.caption, "image/svg+xml", plot.files["svg"]))
    scored = [
        entry for entry, record in zip(entries, board.records, strict=True) if len(record.scores) or not entry.cases
    ]
    tables = latex_tables(parts)
    texts = {
        "index.html": page(board, parts, pictures),
        "leaderboard.md": markdown(board, parts),
        "leaderboard.tex": latex(parts, tables),
        "methods.tex": methods_latex(board),
        "references.bib": bibtex(board),
        **{f"tables/{name}.tex": text for name, text in tables.items()},
        "leaderboard.csv": csv_text(board.leaderboard),
        "scores.csv": csv_text(board.scores),
        "study.toml": study_text(replaying(scored), not_replayable(scored)),
    }
    contents = {f"plots/{plot.name}.{kind}": data for plot in plots for kind, data in plot.files.items()}
    contents |= {name: text.encode() for name, text in texts.items()}
    files = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    record = BoardRecord(
        focus=board.focus, notes=board.notes, view=board.view, scores=len(board.scores), files=files, entries=entries
    )
    return contents | {RECORD: (record.model_dump_json(indent=1) + "\n").encode()}


def _earlier_files(folder: Path) -> set[Path]:
    """Those that an earlier board wrote here, and that nobody has changed since."""
    if not (folder / RECORD).exists():
        return set()
    try:
        record = read_versioned(folder / RECORD, BoardRecord)
    except InputError as error:
        raise InputError(f"{error} It would be overwritten, so give another --out.") from error
    present = {
        path.relative_to(folder).as_posix(): path
        for path in (*folder.glob("*"), *folder.glob("plots/*"), *folder.glob("tables/*"))
    }
    if record.format == 1:
        names = [name for name in _names_in_format_1(folder) if name in present]
    else:
        names = [name for name, sha in record.files.items() if name in present and _has(present[name], sha)]
    return {folder / RECORD, *(present[name] for name in names)}


def _has(path: Path, sha256: str) -> bool:
    return path.is_file() and file_digest(path) == sha256


def _names_in_format_1(folder: Path) -> list[str]:
    """It kept no list of its files, but its page has a section for each plot."""
    index = folder / "index.html"
    found = re.findall(rb'<section id="t?([0-9a-f]{8}|generalisation)">', index.read_bytes()) if index.is_file() else []
    plots = [f"{table.decode()}-{plot}" for table in found for plot in PLOTS_IN_FORMAT_1]
    plots += ["generalisation"] if b"generalisation" in found else []
    pages = [name for name in FILES_IN_FORMAT_1 if found or name != "index.html"]
    return [*pages, *(f"plots/{plot}.{kind}" for plot in plots for kind in ("svg", "pdf"))]
