"""The committed boards, and the figures that the docs quote from them."""

import pandas as pd
import pytest

from benchmarks.reproduction import PUBLISHED
from leaderboards.board import Board
from leaderboards.latex import latex
from leaderboards.markdown import markdown


@pytest.mark.parametrize("folder", PUBLISHED, ids=lambda folder: folder.name)
def test_published_tables_rebuild_from_their_scores(folder):
    board = Board.read(folder)
    assert markdown(board) == (folder / "leaderboard.md").read_text()
    assert latex(board) == (folder / "leaderboard.tex").read_text()
    stored = pd.read_csv(folder / "leaderboard.csv")
    numbers = ["mean", "sd", "median", "low", "high", "difference", "p"]
    pd.testing.assert_frame_equal(board.leaderboard[numbers], stored[numbers], atol=1e-9)
    assert "half-resolution" in board.notes[0]
    assert "image/jpeg" not in (folder / "index.html").read_text()
