import json
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
import torch

import benchkit
from benchkit.data.opening import Reading
from benchkit.execute.launch import run_locally
from benchkit.execute.plan import make_plan
from benchkit.execute.predict import vote
from benchkit.plugins.registry import find_model
from benchkit.store.workspace import Workspace
from benchkit.study.profiles import get_profile
from benchkit.study.study import Request
from tests.helpers import REPOSITORY, TINY, fits, phantom_images, quick_run, save, save_dicom

NETWORK = """
def Net(in_channels, classes):
    from torch import nn
    from {helper} import KERNEL
    return nn.Conv2d(in_channels, classes, KERNEL, padding="same")
"""


def guide_examples():
    guide = (REPOSITORY / "docs/plugins.md").read_text()
    return dict(re.findall(r"```python\n# (\w+\.py)\n(.*?)```", guide, re.S))


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize("spec", ["my_net.py:MyNet", "my_method.py:Smoothed"])
def test_the_guides_examples_conform(spec):
    for name, code in guide_examples().items():
        Path(name).write_text(code)
    assert benchkit.check_method(spec)["gland"].mean() >= 0.8


def test_conformance_names_a_fault():
    class Blind(torch.nn.Conv2d):
        def __init__(self, in_channels, classes):
            super().__init__(in_channels, classes, 1)

        def forward(self, images):
            return super().forward(images * 0)

    with pytest.raises(AssertionError, match="must learn the phantom"):
        benchkit.check_method(Blind)


def test_editing_an_imported_module_retrains_and_the_board_shows_the_newest():
    Path("net.py").write_text(NETWORK.format(helper="sizes"))
    Path("sizes.py").write_text("KERNEL = 1")
    quick_run("net.py:Net", budget=32)
    Path("sizes.py").write_text("KERNEL = 3")
    (row,) = quick_run("net.py:Net", budget=32).board.tables[0].rows
    assert (len(fits()), row.cost["parameters"], row.entry.configs_tried) == (2, 30, 2)


def test_two_plugins_keep_their_own_modules_of_the_same_name():
    for name, kernel in (("A", 1), ("B", 3)):
        Path(name).mkdir()
        Path(name, "net.py").write_text("import blocks" + NETWORK.format(helper="blocks").replace("Net", name))
        Path(name, "blocks.py").write_text(f"KERNEL = {kernel}")
    rows = quick_run("A/net.py:A,B/net.py:B", budget=32).board.tables[0].rows
    assert {row.name: row.cost["parameters"] for row in rows} == {"A": 6, "B": 30}


def test_a_package_is_covered_through_relative_imports(tmp_path):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/__init__.py").touch()
    (tmp_path / "lab/nets.py").write_text(NETWORK.format(helper=".sizes"))
    (tmp_path / "lab/sizes.py").write_text("KERNEL = 1")
    config = find_model("lab.nets:Net").config
    (tmp_path / "lab/unrelated.py").write_text("x = 1")
    assert find_model("lab.nets:Net").config == config
    (tmp_path / "lab/sizes.py").write_text("KERNEL = 3")
    assert find_model("lab.nets:Net").config != config


def test_a_queued_job_refuses_edited_code_or_data(manifest):
    Path("net.py").write_text(NETWORK.format(helper="widths"))
    Path("widths.py").write_text("KERNEL = 1")
    workspace = Workspace.at(None)
    plan = make_plan(Request(["net.py:Net", TINY], manifest, get_profile("quick"), reading=Reading()), workspace, None)
    plan.save(workspace)
    Path("widths.py").write_text("KERNEL = 3")
    path = plan.jobs[1].job.train[0].files.image[0][0]
    save(sitk.ReadImage(path) + 1, path)
    code, data = run_locally([planned.job for planned in plan.jobs], ["cpu"], lambda jobs: None).values()
    assert "has been edited" in code
    assert "has changed" in data


def test_a_broken_plugin_is_named_and_stops_no_other(tmp_path, monkeypatch):
    (info := tmp_path / "lab-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lab\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[benchkit.models]\nbroken = lab_broken:Net\nlab = lab_fine:Net\n")
    (tmp_path / "lab_broken.py").write_text("import not_installed")
    (tmp_path / "lab_fine.py").write_text("import torch\nNet = lambda i, o: torch.nn.Conv2d(i, o, 1)")
    monkeypatch.syspath_prepend(tmp_path)
    assert "not_installed" in benchkit.models().set_index("model").loc["broken", "error"]
    result = quick_run("broken,lab", budget=32)
    assert (set(result.scores["model"]), len(result.failures)) == ({"lab"}, 1)
    assert "broken cannot be loaded" in result.failures[0]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    workspace = tmp_path_factory.mktemp("trained")
    quick_run(folds="0,1", budget=960, workspace=workspace)
    return workspace / "runs/Tiny/phantom"


def test_predict_writes_masks_on_each_scans_own_grid(trained, tmp_path, cli):
    image, labels = phantom_images(seed=99, site=2)
    scans = {"turned": sitk.DICOMOrient(image, "SAL"), "series": sitk.DICOMOrient(image, "LPS")}
    save(scans["turned"], "turned.nrrd")
    save_dicom(scans["series"], tmp_path / "series")
    outcome = cli("predict", trained, "turned.nrrd", "series", "--out", "masks")
    assert (outcome.status, "vote of 2 runs" in outcome.err) == (0, True)
    volumes = pd.read_csv("masks/volumes.csv").set_index("case")
    for name, scan in scans.items():
        mask = sitk.ReadImage(f"masks/{name}.nii.gz")
        assert mask.GetSize() == scan.GetSize()
        assert mask.GetOrigin() + mask.GetDirection() == pytest.approx(scan.GetOrigin() + scan.GetDirection(), abs=1e-3)
        millilitres = np.count_nonzero(sitk.GetArrayFromImage(mask)) * np.prod(mask.GetSpacing()) / 1000
        assert volumes.loc[name, "gland_ml"] == pytest.approx(millilitres, abs=0.01)
        scores = benchkit.score(f"masks/{name}.nii.gz", save(labels, "truth.mha"))
        assert scores["value"][0] > 0.7


def test_predict_overwrites_nothing_but_its_own_masks(trained):
    path = save(phantom_images()[0], "scans/a.nii.gz")
    with pytest.raises(benchkit.InputError, match="would be overwritten"):
        benchkit.predict(trained, path, "scans")
    assert benchkit.predict(trained, "scans", "out").equals(benchkit.predict(trained, path, "out"))


@pytest.mark.parametrize("theirs", [b"patient,volume\n1,40\n", b"", b"\xff\xfe"])
def test_predict_leaves_another_programs_volumes_alone(trained, theirs):
    path = save(phantom_images()[0], "a.nii.gz")
    Path("out").mkdir()
    Path("out/volumes.csv").write_bytes(theirs)
    with pytest.raises(benchkit.InputError, match="would be overwritten"):
        benchkit.predict(trained, path, "out")
    assert [file.read_bytes() for file in Path("out").iterdir()] == [theirs]


def test_a_run_of_a_later_version_is_not_predicted_with_this_one(trained, tmp_path):
    run = shutil.copytree(next(trained.iterdir()), tmp_path / "later")
    description = json.loads((run / "job.json").read_text())
    description["method"]["version"] += 1
    (run / "job.json").write_text(json.dumps(description))
    with pytest.raises(benchkit.InputError, match="later version"):
        benchkit.predict(run, save(phantom_images()[0], "a.mha"), "out")


def test_a_vote_decides_the_gland_before_its_zone():
    masks = np.array([[1, 1, 0], [2, 0, 0], [0, 0, 2], [2, 1, 0], [0, 1, 2]], np.uint8)
    assert vote(list(masks), 3).tolist() == [2, 1, 0]


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("executed"),)


def test_a_strangers_run_executes_no_code(trained, tmp_path):
    run = shutil.copytree(next(trained.iterdir()), tmp_path / "theirs")
    image, weights = save(phantom_images()[0], "a.mha"), run / "model/segmenter.safetensors"
    weights.write_bytes(pickle.dumps(Payload()).ljust(weights.stat().st_size))
    with pytest.raises(benchkit.InputError, match="not a safetensors file"):
        benchkit.predict(run, image, "out")

    (run / "evil.py").write_text("open('executed', 'w')")
    description = json.loads((run / "job.json").read_text())
    (run / "job.json").write_text(json.dumps(description | {"spec": f"{run}/evil.py:Net"}))
    with pytest.raises(benchkit.InputError, match="If you trust that code"):
        benchkit.predict(run, image, "out")
    assert not Path("executed").exists()


@pytest.mark.packaging
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_phantom_benchmark_beside_a_plugin(tmp_path, source):
    def call(*command):
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    (plugin := tmp_path / "plugin").mkdir()
    (plugin / "my_net.py").write_text(guide_examples()["my_net.py"])
    (plugin / "pyproject.toml").write_text(
        re.search(r"```toml\n(.*?)```", (REPOSITORY / "docs/plugins.md").read_text(), re.S)[1]
    )
    target = f"git+{REPOSITORY.as_uri()}"
    if source == "wheel":
        call(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", REPOSITORY)
        (target,) = tmp_path.glob("dist/*.whl")
    call(sys.executable, "-m", "venv", "env")
    try:
        call("env/bin/pip", "install", "--quiet", "--no-compile", target, plugin)
        call("env/bin/benchkit", "run", "--models", "unet,raunet,my-net", "--dataset", "phantom", "--profile", "quick")
        assert "my-net" in call("env/bin/benchkit", "leaderboard", "--out", "board")
        assert "MAS-UNet" in Path("board/index.html").read_text()
    finally:
        shutil.rmtree("env")
