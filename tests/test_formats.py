"""What earlier releases stored still opens. The samples hold nothing but the phantom."""

import shutil

import pytest

import benchkit
from benchkit.data.phantom import cached_phantom
from tests.helpers import REPOSITORY

SAMPLES = REPOSITORY / "tests/formats"


def test_a_workspace_of_format_1_opens(tmp_path):
    workspace = shutil.copytree(SAMPLES / "workspace-1", tmp_path / "old")
    assert list(benchkit.status(workspace, mlflow=False)["state"]) == ["done"]
    found = benchkit.leaderboard(workspace).leaderboard
    found = found.query("structure == 'gland' and region == 'whole' and metric == 'dsc'")
    assert found.set_index("model")["mean"].to_dict() == pytest.approx({"unet": 0.8695098707719228})


def test_a_run_of_format_1_predicts_what_it_did():
    benchkit.predict(SAMPLES / "run-1", cached_phantom().parent / "images/phantom002.nrrd", "masks", device="cpu")
    scores = benchkit.score("masks", SAMPLES / "run-1/predictions/phantom", labels="pz=1,tz=2")
    dsc = scores.query("region == 'whole' and metric == 'dsc'")["value"]
    assert list(dsc) == pytest.approx([1, 1, 1], abs=0.02)  # processors differ in precision
