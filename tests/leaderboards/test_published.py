"""The committed boards, and the figures that the docs quote from them."""

import re

import pandas as pd
import pytest

from benchkit.leaderboards.render.contents import sections
from benchkit.leaderboards.render.latex import latex, latex_tables
from benchkit.leaderboards.render.markdown import markdown
from benchkit.leaderboards.stored import read_board
from benchmarks.reproduction import BOARDS, CLAIM_BOARDS, claim_lines, promise12_board, site_lines
from tests.helpers import REPOSITORY, headline


@pytest.mark.parametrize(
    "folder", sorted(path.parent for path in BOARDS.glob("*/board.json")), ids=lambda folder: folder.name
)
def test_published_tables_rebuild_from_their_scores(folder):
    board = read_board(folder)
    assert markdown(board, parts := sections(board)) == (folder / "leaderboard.md").read_text()
    assert latex(parts, latex_tables(parts)) == (folder / "leaderboard.tex").read_text()
    stored = pd.read_csv(folder / "leaderboard.csv")
    numbers = ["mean", "sd", "median", "low", "high", "difference", "p"]
    pd.testing.assert_frame_equal(board.leaderboard[numbers], stored[numbers], atol=1e-9)
    assert "not comparable with the papers" in board.notes[0]
    assert "image/jpeg" not in (folder / "index.html").read_text()


def test_the_reproduction_page_quotes_the_boards():
    board, page = promise12_board(CLAIM_BOARDS), (REPOSITORY / "docs/reproduction.md").read_text()
    lines = dict([*claim_lines(board), *site_lines(board)])
    assert len(lines) == 19
    assert [title for title, cells in lines.items() if cells not in page] == []


def test_the_readme_quotes_the_board():
    readme, board = (REPOSITORY / "README.md").read_text(), read_board(BOARDS / "promise12-rivals")
    quoted = re.findall(r"^\| `(.+)`.*? \| (0\.\d+ \[.+?\]) \| ([\d.]+) \|", readme, re.M)
    minutes = {record.entry.model: record.entry.cost["train_seconds"] / 60 for record in board.records}
    assert {model: tuple(cells) for model, *cells in quoted} == {
        model: (f"{row['mean']:.3f} [{row['low']:.3f}, {row['high']:.3f}]", f"{minutes[model]:.1f}")
        for model, row in headline(board).iterrows()
    }
