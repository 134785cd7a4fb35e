import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

import benchkit
from benchkit.common.files import file_digest
from benchkit.data.formats.scans import list_scans
from tests.helpers import contents, phantom_images, quick_run, save, save_dicom, write_level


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
    assert (outcome.status, "mean of 2 runs" in outcome.err) == (0, True)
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


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("executed"),)


def test_a_strangers_run_executes_no_code(trained, tmp_path):
    run = shutil.copytree(next(trained.iterdir()), tmp_path / "theirs")
    image, weights = save(phantom_images()[0], "a.mha"), run / "model/segmenter.safetensors"
    weights.write_bytes(pickle.dumps(Payload()).ljust(weights.stat().st_size))
    with pytest.raises(benchkit.InputError, match="not the file that training wrote"):
        benchkit.predict(run, image, "out")

    assert not Path("executed").exists()


def masks_of(run, out, **options):
    benchkit.predict(run, save(phantom_images()[0], "a.mha"), out, **options)
    return sitk.GetArrayFromImage(sitk.ReadImage(f"{out}/a.nii.gz"))


def test_a_run_predicts_after_its_plugin_is_edited_or_deleted():
    level = (
        "kept * __import__('hel' + 'per').FACTOR * float(self.table.read_text()) * float((HERE / 'x.txt').read_text())"
    )
    spec = write_level("lab/level.py", body="table: Path | None = None", level=level)
    inputs = {"lab/helper.py": "FACTOR = 1.1", "lab/x.txt": "0.9", "table.txt": "1.05"}
    for name, text in inputs.items():
        Path(name).write_text(text)
    run = quick_run(spec, options={"Level.table": "table.txt"}).jobs["folder"].item()
    before = masks_of(run, "before")
    assert before.any()
    write_level("lab/level.py", level="0")
    for name in inputs:
        Path(name).write_text("FACTOR = 99")
    assert np.array_equal(masks_of(run, "edited"), before)
    write_level("lab/level.py", body="version = 2")
    with pytest.raises(benchkit.InputError, match="an earlier version"):
        masks_of(run, "raised")
    shutil.rmtree("lab")
    assert np.array_equal(masks_of(shutil.move(run, "moved"), "deleted"), before)


def test_the_source_in_a_run_from_elsewhere_is_executed_only_on_request(monkeypatch, tmp_path):
    run = Path(quick_run(write_level(body="Path('executed').touch()")).jobs["folder"].item())
    Path("executed").unlink()
    Path("level.py").rename("theirs.py")
    with monkeypatch.context() as patch:
        patch.setenv("BENCHKIT_CACHE", str(tmp_path / "another user"))
        with pytest.raises(benchkit.InputError, match="--trust"):
            masks_of(run, "out")
        assert not Path("executed").exists()
        assert np.array_equal(masks_of(run, "copy", trust=True), masks_of(run, "named", model="theirs.py:Level"))

    (run / "source/code/level.py").write_text("open('tampered', 'w')")
    with pytest.raises(benchkit.InputError, match="not the file that the run was trained with"):
        masks_of(run, "out")
    record = json.loads((run / "source.json").read_text())
    record["files"]["code/level.py"] = file_digest(run / "source/code/level.py")
    (run / "source.json").write_text(json.dumps(record))
    with pytest.raises(benchkit.InputError, match="--trust"):
        masks_of(run, "out")
    assert not Path("tampered").exists()


def test_predict_keeps_a_namesakes_mask_and_a_corrected_one(trained):
    first, second = (save(phantom_images(seed)[0], f"p{seed}/t2.nii.gz") for seed in (1, 2))
    benchkit.predict(trained, first, "out")
    before = contents("out")
    with pytest.raises(benchkit.InputError, match="another scan called t2"):
        benchkit.predict(trained, second, "out")
    assert contents("out") == before
    save(sitk.Median(sitk.ReadImage("out/t2.nii.gz")), "out/t2.nii.gz")
    with pytest.raises(benchkit.InputError, match="not as `predict` wrote it"):
        benchkit.predict(trained, first, "out")


@pytest.mark.parametrize(
    ("sites", "numbers", "masks"),
    [([0, 0], [0, 1], 1), ([0, 1, 2], [0, 1, 2], 3), ([0, 0], [0, 7], 2), ([0] * 5, range(5), 5)],
)
def test_numbered_files_are_channels_only_where_they_can_be(sites, numbers, masks):
    images = [phantom_images(site=site)[0] for site in range(3)]
    for site, number in zip(sites, numbers, strict=True):
        save(images[site], f"scans/case_{number:04}.nii.gz")
    assert len(list_scans([Path("scans")], channels=1)) == masks


def test_files_in_a_subfolder_are_not_passed_over_silently(capsys):
    for name in ("scans/a.nii.gz", "scans/more/b.nii.gz"):
        save(phantom_images()[0], name)
    assert list(list_scans([Path("scans")], channels=1)) == ["a"]
    assert "scans/more are not taken" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["png", "pdf", "svg", "jpg"])
def test_show_replaces_only_its_own_picture(trained, kind):
    run = min(trained.iterdir())
    for _ in range(2):
        benchkit.show(run, "phantom001", f"case.{kind}")
    Path(f"case.{kind}").write_text("mine")
    with pytest.raises(benchkit.InputError, match="would be overwritten"):
        benchkit.show(run, "phantom001", f"case.{kind}")
