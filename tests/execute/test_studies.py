"""Whole studies: grids, recipes, tuning, sources, and replaying a board."""

import shutil
import tomllib
from pathlib import Path

import pandas as pd

import benchkit
from tests.helpers import TINY, contents, fits, headline, quick_run, write_level

NETWORKS = """
from torch import nn

def Flat(in_channels, classes):
    return nn.Conv2d(in_channels, classes, 3, padding=1)

class Solid(nn.Conv3d):
    dimensions = 3

    def __init__(self, in_channels, classes):
        super().__init__(in_channels, classes, 3, padding=1)
"""
STUDY = """
models = ["unet[width=2|4]", "nets.py:Flat", "nets.py:Solid"]
dataset = "../clinic/cases.csv"
profile = "quick"
budget = 64
deterministic = true
recipe = {context = 1, optimiser = "muon", learning_rate = 0.05}
"""


def test_a_grid_and_plugins_of_two_kinds_share_a_recipe_and_the_board_replays(manifest, tmp_path):
    Path("paper").mkdir()
    Path("paper/nets.py").write_text(NETWORKS)
    Path("paper/study.toml").write_text(STUDY)
    result = benchkit.run("paper/study.toml", mlflow=False)
    (table,) = result.board.tables
    assert [(table.marks(row), row.cost["steps"]) for row in table.ranked] == [([], 4)] * 4
    assert {row.cost["parameters"] for row in table.ranked if row.name[0] != "u"} == {3 * 9 * 3 + 3, 3 * 27 * 3 + 3}

    benchkit.submit("theirs", manifest.parent / "labels", manifest, mlflow=False)
    benchkit.leaderboard(out="first")
    benchkit.leaderboard("first", out="deeper/board")
    assert not any(str(tmp_path).encode() in content for content in contents("deeper").values())
    written = tomllib.loads(Path("deeper/board/study.toml").read_text())
    assert written["not_replayable"] == ["theirs: its masks were submitted"]
    assert [study["dataset"] for study in written["study"]] == ["../../clinic/cases.csv"]
    again = benchkit.run("deeper/board/study.toml", workspace="new", mlflow=False)
    pd.testing.assert_frame_equal(again.scores, result.scores, check_exact=True)


def test_a_replay_runs_the_same_folds_seeds_and_test_sets_and_no_others(manifest):
    other = write_level("other.py", "Other", body="note: str = ''\n    table: Path | None = None")
    Path("table.txt").touch()
    quick_run(write_level(), manifest, folds="0,1", test_on="phantom")
    quick_run("level.py:Level", manifest, seeds=1)
    quick_run([f"{other}[table=table.txt]", f"{other}[note=/home/someone/notes]"], manifest)
    benchkit.leaderboard(out="board")
    assert not any(b"someone" in content for content in contents("board").values())
    replayed = benchkit.run("board/study.toml", dry_run=True).jobs
    stored = benchkit.status(mlflow=False)
    assert sorted(replayed["folder"]) == sorted(stored.query("not model.str.contains('note')")["folder"])
    assert set(replayed["state"]) == {"done"}


def test_marks_say_how_a_row_differs_from_the_studys_recipe():
    rows = [f"{TINY}[recipe.mirroring=false|true,recipe.loss=dice]", f"{write_level()}[largest_component=false]"]
    (table,) = quick_run(rows, budget=32).board.tables
    assert sorted(map(table.marks, table.rows)) == [
        ["Dice loss", "learning rate 0.05"],
        ["Dice loss", "learning rate 0.05", "no mirroring"],
        ["own training", "all components"],
    ]
    assert len(fits()) == 2


def test_tuning_chooses_on_validation_patients_and_gives_one_row():
    grid = write_level(body="level: float = benchkit.inference_option(1.0)", level="self.level") + "[level=0.1|1.5|99]"
    validated = headline(quick_run(grid, folds="0", validate=True).board)
    result = quick_run(grid, folds="0,1", tune=True)
    (row,) = benchkit.leaderboard(out="board").tables[0].rows
    assert (row.name, len(row.records)) == ("Level (tuned: level=0.1|1.5|99.0)", 2)
    assert row.entry.chosen == validated["mean"].idxmax()
    assert list(headline(result.board).index) == [row.name]
    shutil.rmtree("benchkit-runs")
    pd.testing.assert_frame_equal(benchkit.run("board/study.toml", mlflow=False).scores, result.scores)


def test_each_site_alone_is_tested_on_every_other():
    result = quick_run(write_level(fit="len(cases) * 0.3"), split="source")
    assert {path.read_text() for path in Path().glob("*/runs/*/*/*/model/kept")} == {"1.5"}
    assert (result.scores["fold"].astype(str) != result.scores["site"].astype(str)).all()
    lines = result.board.generalisation.query("structure == 'gland' and site != ''")
    assert lines.groupby("train_set")["site"].agg(list).to_dict() == {
        "phantom: north": ["south", "west"],
        "phantom: south": ["north", "west"],
        "phantom: west": ["north", "south"],
    }
