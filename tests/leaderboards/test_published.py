"""The committed boards, and the figures that the docs quote from them."""

import re
from statistics import median

import pandas as pd
import pytest

from benchkit.data.opening import NAMES
from benchkit.leaderboards.render.contents import sections
from benchkit.leaderboards.render.latex import latex, latex_tables
from benchkit.leaderboards.render.markdown import markdown
from benchkit.leaderboards.stored import read_board
from benchkit.plugins.selection import select_rows
from benchkit.study.profiles import get_profile
from benchkit.study.study_file import read_studies
from benchmarks.reproduction import BOARDS, CLAIM_BOARDS, claim_board, claim_lines, site_lines, transfer_lines
from tests.helpers import REPOSITORY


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
    board, page = claim_board(CLAIM_BOARDS), (REPOSITORY / "docs/reproduction.md").read_text()
    for lines in (list(claim_lines(board)), list(transfer_lines(board)), list(site_lines(board))):
        assert lines
        assert [line for line in lines if line not in page] == []


def test_the_readme_quotes_every_five_fold_row():
    readme, board = (REPOSITORY / "README.md").read_text(), read_board(BOARDS / "promise12-5fold")
    ranking, quoted = board.rankings[0], re.findall(r"^\| `(.+)`.*? \| (0\.\d+ \[.+?\]) \| ([\d.]+) \|", readme, re.M)
    assert (len(ranking.table.folds), len(ranking.table.patients)) == (5, 50)
    expected = {}
    for row in (row for row in ranking.table.ranked if "(" not in row.name):
        dsc = ranking.figures(row.name, "gland", "whole", "dsc")
        minutes = median(record.entry.cost["train_seconds"] for record in row.records) / 60
        expected[row.name] = ("{mean:.3f} [{low:.3f}, {high:.3f}]".format(**dsc), f"{minutes:.1f}")
        assert dsc["mean"] >= 0.8
    assert {model: tuple(cells) for model, *cells in quoted} == expected


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("studies/*.toml")), ids=lambda path: path.stem)
def test_a_study_file_names_rows_that_exist(path):
    for study in read_studies(path, {}, NAMES):
        selection = select_rows(study, get_profile(study.profile))
        assert selection.rows
        assert all("pip install" in message for message in selection.broken)
