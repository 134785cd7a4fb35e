import pytest

from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.publish import publish
from tests.results import AWAY, NAMES, around, record


@pytest.fixture(scope="session")
def awkward_board(tmp_path_factory):
    """With zones and an outside test set. Its models, cases, citations and notes try to be code."""
    options = {"structures": ("gland", "pz", "tz"), "cases": NAMES}
    records = [
        record(
            name,
            around(0.5 + 0.04 * n, len(NAMES), n),
            conditions=conditions,
            citation="; ".join(NAMES),
            options={name: True, "deep": n > 3},
            **options,
        )
        for n, name in enumerate(NAMES)
        for conditions in ({}, {"test": AWAY})
    ]
    publish(Board(records, notes=NAMES[:2]), folder := tmp_path_factory.mktemp("boards") / "a #1")
    return folder
