import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import benchkit
from benchkit.data.formats.masks import read_mask
from benchkit.data.sources.phantom import cached_phantom
from benchkit.store.predictions import read_prediction
from benchkit.study.rows import members
from tests.helpers import PLUGINS, fits, quick_run, write_level


def test_an_ensemble_reuses_its_members_averages_them_predicts_and_replays():
    shutil.copy(PLUGINS, "tiny.py")
    narrow, wide = "tiny.py:Tiny[width=3]", "tiny.py:Tiny[largest_component=false]"
    quick_run([narrow, wide], folds="0,1")
    trained = fits()
    result = quick_run([f"{wide}+{narrow}", f"{narrow}+{wide}"], folds="0,1")
    assert trained.items() < fits().items() and len(fits()) == 6
    (table,) = result.board.tables
    *parts, whole = sorted(table.rows, key=lambda row: len(row.name))
    assert whole.name == "Tiny (largest_component=false)+Tiny (width=3)"
    for cost in ("parameters", "train_seconds", "steps", "seconds_per_volume"):
        assert whole.cost[cost] == pytest.approx(sum(part.cost[cost] for part in parts))
    assert {"ensemble", "all components"} <= set(table.marks(whole))

    *own, mask = sorted(
        Path().glob("*/runs/*/*/fold0*/predictions/*/phantom001.nii.gz"),
        key=lambda p: "+" in p.parts[2],
    )
    mean = np.mean([read_prediction(path).shares for path in own], axis=0)
    assert np.abs(read_prediction(mask).shares - mean).max() <= 0.5
    scan = cached_phantom().parent / "images/phantom001.mha"
    volumes = benchkit.predict(mask.parents[2], scan, "one")
    assert np.array_equal(read_mask(Path("one/phantom001.nii.gz"))[0].array, read_mask(mask)[0].array)
    stored = result.scores.query("model == @whole.name and case == 'phantom001' and metric == 'confidence'")
    assert volumes["confidence"].item() == pytest.approx(stored["value"].iloc[0], abs=1e-3)
    assert len(benchkit.predict(mask.parents[3], scan, "both folds")) == 1
    benchkit.show(mask.parents[2], "phantom001", "case.png")

    benchkit.leaderboard(out="board")
    pairs = result.scores.query("model == @whole.name and structure == 'gland' and region == 'whole'")
    pairs = pairs.pivot(index="case", columns="metric", values="value")
    rho = pairs["dsc"].corr(pairs["confidence"], method="spearman")
    assert f"| {whole.name.replace('_', chr(92) + '_')} | 6 | {rho:.3f} |" in Path("board/leaderboard.md").read_text()
    again = benchkit.run("board/study.toml", mlflow=False).scores
    pd.testing.assert_frame_equal(again, result.scores)
    benchkit.rm("Tiny", yes=True, mlflow=False)
    assert set(benchkit.leaderboard().scores["model"]) == {whole.name}
    with pytest.raises(benchkit.InputError, match="gone or was trained again"):
        benchkit.predict(mask.parents[2], scan, "out")


def test_label_maps_join_an_ensemble_and_an_edited_member_changes_it():
    spec, means = f"{write_level()}+{write_level('other.py', 'Other', fit='1.6')}", []
    for level in ("1.5", "0.5"):
        write_level(fit=level)
        scores = quick_run(spec).scores.query("model == 'Level+Other' and structure == 'gland' and region == 'whole'")
        means.append(scores.query("metric == 'volume_ml'")["value"].mean())
        assert len(scores.query("metric == 'confidence'")) == 3
    assert means[0] < means[1]


def test_an_ensemble_with_a_failed_member_is_no_row():
    result = quick_run(f"{write_level()}+{write_level('other.py', 'Other', fit='1 / 0')}")
    assert (len(result.failures), set(result.scores["model"])) == (1, {"Level"})


def test_a_plus_sign_in_a_path_or_a_value_joins_nothing():
    assert [part.model for part in members("/c++/a.py:A+unet[learning_rate=1e+0]+b.py:B")] == [
        "/c++/a.py:A",
        "unet",
        "b.py:B",
    ]
