import shutil
from pathlib import Path

import pytest
import SimpleITK as sitk

import benchkit
from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.publish import publish
from benchkit.leaderboards.render.contents import sections
from benchkit.leaderboards.render.markdown import markdown
from benchkit.leaderboards.render.notes import table_notes
from benchkit.leaderboards.render.transfer import generalisation_sheets
from tests.helpers import REPOSITORY, headline, quick_run, save
from tests.results import AWAY, around, record


def as_markdown(board):
    return markdown(board, sections(board))


def rows(board):
    return [[row.name for row in table.ranked] for table in board.tables]


def test_the_patient_is_the_unit():
    records = [
        record("a", dsc, patients=["p", "p", "q"], seed=s) for s, dsc in enumerate([[0.2, 0.4, 0.9], [0.4, 0.6, 0.7]])
    ]
    board = Board(records)
    assert headline(board).loc["a", ["mean", "n"]].tolist() == pytest.approx([0.6, 2])
    assert "Seed SD" in as_markdown(board)


def test_folds_are_averaged_on_an_outside_set():
    away = {"cases": ["x", "y"], "conditions": {"test": AWAY}}
    board = Board([record("a", [0.2, 0.4], fold="0", **away), record("a", [0.4, 0.8], fold="1", **away)])
    assert headline(board).loc["a", ["mean", "n"]].tolist() == pytest.approx([0.45, 2])


@pytest.mark.parametrize(
    "other",
    [
        {"profile": "full"},
        {"budget": 9},
        {"split_digest": "t"},
        {"metrics_version": 2},
        {"test": AWAY},
        {"train": AWAY},
    ],
)
def test_different_conditions_are_never_ranked_together(other):
    assert sorted(rows(Board([record("a", around(0.8)), record("b", around(0.9), conditions=other)]))) == [["a"], ["b"]]


def test_rows_meet_on_the_folds_that_they_share():
    records = [record("a", around(0.8), fold=fold) for fold in "01"] + [record("b", around(0.9))]
    assert rows(Board(records)) == [["a"], ["b", "a"]]


def test_a_missing_case_or_fold_leaves_a_row_unranked():
    records = [record(name, around(0.8), fold=fold) for name, fold in ("a0", "a1", "b0", "c0")]
    records += [record("b", [None, *around(0.9, 19)], fold="1"), record("c", [None] * 20, fold="1")]
    board = Board(records)
    assert rows(board) == [["a"]]
    assert sum("incomplete and unranked" in note for note in table_notes(board.tables[0])) == 2


def test_a_failed_seed_is_said():
    board = Board([record("a", around(0.8)), record("a", [None] * 20, seed=1)])
    assert "leaves out seeds" in table_notes(board.tables[0])[0]


def test_two_configs_are_never_averaged():
    board = Board([record("a", [0.9] * 5, config="old"), record("a", [0.5] * 5, config="new", planned_at=1)])
    assert (headline(board).loc["a", "mean"], set(board.scores["config"])) == (0.5, {"new"})
    assert "newest of 2 configs" in as_markdown(board)


def test_ties_differences_and_focus():
    records = [
        record(name, around(mean, seed=n)) for n, (name, mean) in enumerate({"a": 0.9, "b": 0.89, "c": 0.7}.items())
    ]
    found = headline(Board(records))
    assert found["tied"].to_dict() == {"a": False, "b": True, "c": False}
    assert found.loc["c", "difference_low"] < -0.2 < found.loc["c", "difference_high"] < 0
    assert set(headline(Board(records, focus="c"))["compared_with"]) == {"c"}


def test_a_drop_appears_once_the_model_is_cross_validated():
    unseen = {"conditions": {"split": "site"}, "train_sites": ("Z",), "config": "away", "cases": ["x", "y"]}
    away, home = record("a", [0.5, 0.7], fold="A", **unseen), record("a", [0.8, 0.9], cases=["x", "y"])
    alone, beside = (generalisation_sheets(Board(rs).generalisation)[0] for rs in ([away], [away, home]))
    assert alone.headings == ["Model", "home", "home: A", "home: B", "Worst site"]
    assert "home (2); home: A (1); home: B (1)" in alone.notes[0]
    assert [cell.text for cell in beside.only(["home", "Drop on home"]).rows[0]] == ["0.600", "+0.250"]


def test_a_model_that_never_left_home_is_not_in_the_generalisation_table():
    records = [record(name, around(0.8)) for name in "ab"] + [record("a", around(0.7), conditions={"test": AWAY})]
    (sheet,) = generalisation_sheets(Board(records).generalisation)
    assert [row[0].text for row in sheet.rows] == ["a"]
    assert generalisation_sheets(Board(records[:2]).generalisation) == []


def test_a_published_board_combines_with_a_workspace(tmp_path, cli):
    first = quick_run()
    assert cli("leaderboard", "--out", "board", "--note", "Tiny & quick").status == 0
    columns = "model,config,train_set,test_set,fold,seed,case,patient,site,structure,region,metric,value,status\n"
    assert Path("board/scores.csv").read_text().startswith(columns)
    quick_run(options={"Tiny.width": 3}, workspace="new")
    combined = benchkit.leaderboard("board", "new", "benchkit-runs")
    assert (sorted(*rows(combined)), combined.notes) == (["Tiny", "Tiny (width=3)"], ["Tiny & quick"])
    assert headline(combined).loc["Tiny", "mean"] == headline(first.board).loc["Tiny", "mean"]

    Path("board/scores.csv").write_text("\n".join(Path("board/scores.csv").read_text().splitlines()[:-5]))
    with pytest.raises(benchkit.InputError, match="not a whole published board"):
        benchkit.leaderboard("board")


def test_a_board_holds_no_id_path_or_pixel_unless_asked(manifest, tmp_path):
    manifest.write_text(manifest.read_text().replace("\nphantom", "\n../MRN"))
    quick_run(dataset=manifest)
    benchkit.leaderboard(out="board", with_images=True)
    assert Path("board/index.html").read_text().count("data:image/jpeg") == 3
    benchkit.leaderboard(out="board")
    for path in (path for path in Path("board").rglob("*") if path.is_file()):
        for secret in ("MRN", "phantom0", str(tmp_path), str(REPOSITORY), "image/jpeg", "image/png"):
            assert secret.encode() not in path.read_bytes(), (path, secret)
    assert "MRN" in next(Path("benchkit-runs/pseudonyms").iterdir()).read_text()
    assert {path.parent.name for path in Path("benchkit-runs").rglob("*.nii.gz")} == {"clinic"}


def test_a_folder_that_is_no_board_is_not_overwritten(tmp_path):
    (tmp_path / "index.html").write_text("my site")
    with pytest.raises(Exception, match="would be overwritten"):
        publish(Board([record("a", around(0.8))]), tmp_path)


def test_submitted_masks_join_the_board_as_external(manifest, tmp_path, cli):
    tested = set(quick_run().scores["case"])
    (masks := tmp_path / "masks").mkdir()
    for path in manifest.parent.glob("labels/*"):
        shutil.copy(path, masks)
    outcome = cli("submit", "[red]other", masks, "--dataset", "phantom")
    assert (outcome.status, "[red]other [external]" in outcome.out, "declared, not verified" in outcome.out) == (
        0,
        True,
        True,
    )
    assert rows(benchkit.leaderboard()) == [["[red]other"], ["[red]other", "Tiny"]]

    for path in masks.iterdir():
        save(sitk.ReadImage(path) > 0, path)
    board, missing = benchkit.submit("glands", masks, "phantom", trained_on="our own scans" * 30, mlflow=False)
    assert (set(board.scores.query("model == 'glands'")["structure"]), missing) == ({"gland"}, [])

    next(masks.glob(f"{min(tested)}*")).unlink()
    outcome = cli("submit", "partial", masks, "--dataset", "phantom", "--folds", "0")
    assert (outcome.status, f"{min(tested)} has no prediction" in outcome.err) == (1, True)
    assert "partial" not in set(benchkit.leaderboard().leaderboard["model"])
    assert cli("submit", "x", masks, "--dataset", "phantom", "--trained-on", "promis12").status == 2


def test_a_drop_within_a_dataset_is_over_the_same_patients():
    unseen = {"conditions": {"split": "site"}, "train_sites": ("Z",), "config": "away", "cases": ["x", "y", "z"]}
    board = Board([record("a", [0.5, 0.7, 0.1], fold="A", **unseen), record("a", [0.6, 0.9], cases=["x", "y"])])
    away = board.generalisation.query("not in_domain").set_index("site")
    assert away["drop"].to_dict() == pytest.approx({"": 0.15, "A": 0.1, "B": 0.2})
    assert "over the 2 patients" in generalisation_sheets(board.generalisation)[0].notes[-1]


def test_generalisation_cells_count_their_patients_where_the_rows_differ():
    home = [record("a", [0.9] * 4), record("a", [0.5] * 4, fold="1"), record("b", [0.9] * 4)]
    away = [record(name, [0.8] * 4, conditions={"test": AWAY}) for name in "ab"]
    (sheet,) = generalisation_sheets(Board(home + away).generalisation)
    shown = {row[0].text: [cell.inline for cell in row[1:]] for row in sheet.only(["Model", "home", "away"]).rows}
    assert shown == {"a": ["0.700† n = 8", "0.800†"], "b": ["0.900† n = 4", "0.800†"]}


def test_a_drop_on_another_dataset_is_of_the_same_fits():
    home = [record("a", [dsc] * 4, fold=fold) for fold, dsc in (("0", 0.9), ("1", 0.5))]
    lines = Board([*home, record("a", [0.8] * 4, conditions={"test": AWAY})]).generalisation
    assert lines.query("test_set == 'away' and site == ''")["drop"].item() == pytest.approx(0.1)


def test_one_fit_under_two_metric_versions_is_refused():
    with pytest.raises(benchkit.InputError, match="version 1 for gland, and version 2"):
        Board([record("a", around(0.8), conditions={"metrics_version": version}) for version in (1, 2)])


def test_studies_that_share_a_workspace_have_a_board_each(cli):
    records = [record("a", around(0.8), fold=fold) for fold in "01"]
    records += [record("b", around(0.8), conditions={"budget": 7}), record("a", around(0.7), conditions={"test": AWAY})]
    records += [record("a", around(0.7), fold="A", config="site", conditions={"split": "site"})]
    records += [record("theirs", around(0.8), kind="external", conditions={"budget": 0, "profile": "external"})]
    publish(Board(records), Path("all"))
    flags = ["--tested-on", "home", "--split", "kfold", "--folds", "0", "--budget", "100", "--profile", "cpu"]
    assert cli("leaderboard", "all", *flags, "--trained-on", "home", "--out", "one").status == 0
    fits = benchkit.leaderboard("one").scores[["model", "test_set", "fold"]].drop_duplicates()
    assert fits.to_numpy().tolist() == [["a", "home", "0"], ["theirs", "home", "0"]]
    assert len(benchkit.leaderboard("all", folds="all", budget=[7, 100]).records) == len(records)
    with pytest.raises(benchkit.InputError, match=r"--folds 1: these results have 0\."):
        benchkit.leaderboard("all", tested_on="away", folds=1)


def test_choosing_folds_brings_no_older_config_back():
    older = [record("a", around(0.9), fold=fold, config="old") for fold in "01"]
    others = [record("a", around(0.5), config="new", planned_at=1), record("b", around(0.5), fold="1")]
    assert rows(Board(older + others, scope={"folds": ["1"]})) == [["b"]]
