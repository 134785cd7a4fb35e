import subprocess
import sys
import unicodedata

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

import benchkit
from benchkit.metrics import suite
from tests.helpers import like, phantom_images, save

ZONES = "pz=1,tz=2"


@pytest.fixture
def masks(tmp_path):
    """A reference on disk, and a prediction that misses the base."""
    reference = phantom_images()[1]
    array = sitk.GetArrayFromImage(reference)
    array[np.flatnonzero(array.any(axis=(1, 2)))[-2] :] = 0
    save(reference, tmp_path / "ref" / "a.nii.gz")
    return like(np.roll(array, 1, axis=2), reference), reference


def score(prediction, name="a.nii.gz", **options):
    path = save(prediction, f"pred/{name}")
    try:
        return benchkit.score("pred", "ref", **{"labels": ZONES} | options)
    finally:
        path.unlink()


def assert_same(first, second):
    pd.testing.assert_frame_equal(first, second, atol=1e-5)


def dsc(scores, structure="gland", region="whole"):
    return scores.query("structure == @structure and region == @region and metric == 'dsc'")["value"].item()


@pytest.mark.parametrize("orientation", ["RAS", "LPI", "SAL"])
def test_another_orientation_scores_the_same_with_base_at_the_head(masks, orientation):
    clean = score(masks[0])
    assert dsc(clean, region="base") < 0.85 < dsc(clean, region="apex")
    assert_same(score(sitk.DICOMOrient(masks[0], orientation)), clean)
    save(sitk.DICOMOrient(masks[1], orientation), "ref/a.nii.gz")
    assert_same(score(masks[0]), clean)


@pytest.mark.parametrize(
    "name", ["A_segmentation.MHA", "a_0000.nrrd", "a_pred.nii", "a-mask.nii.gz", "a/a_trans.nii.gz", "a_t2w.nii"]
)
def test_usual_suffixes_and_formats_pair_and_litter_is_ignored(masks, tmp_path, name):
    clean = score(masks[0])
    for litter in ("._a.nii.gz", ".DS_Store", "dataset.json", "plans.json", "a.npz"):
        (tmp_path / "pred" / litter).write_text("litter")
    assert_same(score(masks[0], name), clean)


def test_accents_pair_however_they_are_composed(masks, tmp_path):
    (tmp_path / "ref/a.nii.gz").rename(tmp_path / "ref/é 1.2.nii.gz")
    assert set(score(masks[0], unicodedata.normalize("NFD", "É 1.2.mha"))["case"]) == {"é 1.2"}


def test_scans_beside_their_references_are_passed_over(masks, tmp_path):
    clean = score(masks[0])
    (tmp_path / "ref/a.nii.gz").rename(tmp_path / "ref/a_segmentation.nii.gz")
    save(phantom_images()[0], "ref/a.mhd")
    assert_same(score(masks[0]), clean)


def test_two_candidates_are_refused(masks):
    save(masks[0], "pred/a_seg.mha")
    with pytest.raises(benchkit.InputError, match="2 candidates"):
        score(masks[0])


def test_half_a_voxel_is_the_same_grid(masks):
    clean = score(masks[0])
    masks[0].SetOrigin(np.add(masks[0].GetOrigin(), np.multiply(masks[0].GetSpacing(), 0.5)))
    shifted = score(masks[0])
    assert_same(shifted, clean)
    assert shifted.attrs["notes"] == []


def test_a_cropped_or_finer_grid_is_resampled_and_reported(masks):
    clean = score(masks[0])
    for other in (masks[0][5:-3, 4:-6, 1:], sitk.Expand(masks[0], (3, 3, 1), sitk.sitkNearestNeighbor)):
        found = score(other)
        assert_same(found, clean)
        assert "Resampled 1 prediction " in found.attrs["notes"][0]


def test_a_displaced_or_lost_header_is_ambiguous(masks):
    clean = score(masks[0])
    lost = sitk.GetImageFromArray(sitk.GetArrayFromImage(masks[0]))
    masks[0].SetOrigin(np.add(masks[0].GetOrigin(), (9, 0, 0)))
    for mask in (lost, masks[0], lost[2:, 2:, :]):
        mask.SetOrigin((0, 0, 0) if mask is not masks[0] else mask.GetOrigin())
        with pytest.raises(benchkit.InputError, match=r"--align voxel.*--align world"):
            score(mask)
    assert_same(score(lost, align="voxel"), clean)
    assert dsc(score(masks[0], align="world")) < dsc(clean) - 0.1


def test_a_mask_from_elsewhere_is_refused(masks):
    far = masks[0][3:, :, :]
    far.SetOrigin((900, 900, 900))
    with pytest.raises(benchkit.InputError, match="does not overlap"):
        score(far)


def test_floats_near_integers_and_255(masks):
    array = sitk.GetArrayFromImage(masks[0])
    assert_same(score(like(array * np.float32(0.996), masks[0])), score(masks[0]))
    assert_same(score((masks[0] > 0) * 255), score(masks[0] > 0))


def test_probabilities_and_undeclared_values_are_listed(masks):
    array = sitk.GetArrayFromImage(masks[0])
    with pytest.raises(benchkit.InputError, match=r"0\.3, 0\.6.*probability"):
        score(like(array * 0.3, masks[0]))
    array[0, 0, 0] = 7
    for labels in (ZONES, None):
        with pytest.raises(benchkit.InputError, match="values 1, 2, 7"):
            score(like(array, masks[0]), labels=labels)


def test_label_maps_merge_drop_and_renumber(masks):
    array = np.array([0, 5, 2], np.uint8)[sitk.GetArrayFromImage(masks[0])]
    array[:, :, :40][array[:, :, :40] == 2] = 3
    array[0, 0, 0] = 4
    assert_same(score(like(array, masks[0]), pred_labels="pz=5,tz=2+3,background=4"), score(masks[0]))


def test_zones_are_never_guessed(masks):
    assert set(score(masks[0], labels=None)["structure"]) == {"gland", "label1", "label2"}


def test_binary_predictions_are_glands_and_never_zone_1(masks):
    found = score(masks[0] > 0)
    assert set(found["structure"]) == {"gland"}
    assert dsc(found) == dsc(score(masks[0]))
    save(masks[1] + 1, "ref/a.nii.gz")
    with pytest.raises(benchkit.InputError, match="--pred-labels gland=1"):
        score(masks[0] > 0, labels="background=1,pz=2,tz=3")


def test_one_prediction_with_a_single_zone_among_others_has_missed_the_second(masks):
    save(masks[1], "ref/b.nii.gz")
    save(masks[0] == 1, "pred/b.nii.gz")
    assert set(score(masks[0]).query("case == 'b' and structure == 'tz'")["status"]) == {"missed"}


def test_binary_references_are_glands_and_a_case_number_is_no_suffix(masks, tmp_path):
    (tmp_path / "ref/a.nii.gz").unlink()
    for name in ("c_0000", "c_0001"):
        save(masks[1] > 0, f"ref/{name}.mha")
    save(masks[0], "pred/c_0000.mha")
    found = score(masks[0], "c_0001.mha")
    assert (set(found["structure"]), set(found["case"])) == ({"gland"}, {"c_0000", "c_0001"})


def test_swapped_zones_are_refused(masks):
    with pytest.raises(benchkit.InputError, match="look swapped"):
        score(masks[0], labels="pz=2,tz=1")
    with pytest.raises(benchkit.InputError, match=r"swapped.*--pred-labels pz=2,tz=1"):
        score(sitk.ChangeLabel(masks[0], {1: 2, 2: 1}))


def test_a_reference_with_no_prediction_is_named_and_fails(masks, cli):
    save(masks[0], "pred/a.nii.gz")
    save(masks[1], "ref/=SUM([red]).nii.gz")
    outcome = cli("score", "pred", "ref", "--out", "scores.csv")
    assert outcome.status == 1
    assert "=SUM([red]) has no prediction" in outcome.err
    written = pd.read_csv("scores.csv")
    assert list(written) == ["case", "structure", "region", "metric", "value", "status"]
    assert set(written.query("status == 'no_prediction'")["case"]) == {"'=SUM([red])"}


def test_verify_passes_and_catches_a_wrong_metric(masks, cli, monkeypatch):
    files = (save(masks[0], "p.mha"), "ref/a.nii.gz")
    assert cli("score", *files, "--verify").status == 0
    monkeypatch.setattr(suite, "_percentile_95", lambda values: float(values.max()))
    outcome = cli("score", *files, "--verify")
    assert outcome.status == 1
    assert "hd95_pooled" in outcome.err


@pytest.mark.parametrize("command", [["--help"], ["models"], ["score", "ref", "ref"]])
def test_light_commands_import_neither_torch_nor_mlflow(masks, command):
    answer = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "benchkit", *command], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in answer.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "mlflow"}
