"""Files as tools really write them give the clean file's result, or are named."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

import benchkit
from benchkit.data.formats.io import read_scan
from benchkit.data.formats.itk import to_itk
from benchkit.data.formats.masks import read_mask
from benchkit.data.opening import Reading, open_datasets
from benchkit.data.sources.phantom import SITES, make_case
from benchkit.data.volume import bounding_box
from tests.data.test_volumes import ORIENTATIONS
from tests.helpers import like, save

ZONES = "pz=1,tz=2"
SCAN, TRUE = make_case(SITES[2], 0)
GUESS = TRUE.with_array(np.roll(TRUE.array, (1, 2), axis=(1, 2)))
GUESS.array[3:6, 2:8, 2:8] = 1
SAVED = st.tuples(
    st.lists(st.integers(0, 30), min_size=6, max_size=6),
    st.sampled_from(ORIENTATIONS),
    st.sampled_from([".nii", ".nii.gz", ".mha", ".nrrd"]),
)


def saved(mask, how, path):
    """With these margins of background around its box, which crop it on some sides and pad it on others."""
    margins, orientation, ending = how
    image = to_itk(mask)
    tight = image[bounding_box(sitk.GetArrayFromImage(image))[::-1]]
    return save(sitk.DICOMOrient(sitk.ConstantPad(tight, margins[:3], margins[3:]), orientation), f"{path}{ending}")


def scores(prediction, reference, **options):
    return benchkit.score(prediction, reference, **{"labels": ZONES} | options).drop(columns="case")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    return scores(save(to_itk(GUESS), folder / "p.mha"), save(to_itk(TRUE), folder / "r.mha"))


@given(SAVED, SAVED)
def test_no_crop_padding_orientation_or_format_changes_a_score(clean, prediction, reference):
    with tempfile.TemporaryDirectory() as folder:
        found = scores(saved(GUESS, prediction, f"{folder}/p"), saved(TRUE, reference, f"{folder}/r"))
    pd.testing.assert_frame_equal(found, clean, atol=1e-4)


def test_one_hot_channels_layers_and_a_wrong_ending_read_as_the_label_map():
    array, affine = TRUE.stored()[0], nib.load(save(to_itk(TRUE), "plain.nii")).affine
    for name, first in (("with.nii", 0), ("without.nii", 1)):
        nib.save(nib.Nifti1Image(np.eye(3, dtype=np.float32)[array.T][..., first:], affine), name)
    layers = like(np.stack([array == 2, array > 0], axis=-1).astype(np.uint8), to_itk(TRUE))
    for number, name in enumerate(("TZ", "Prostate")):
        for key, value in {"ID": name, "Name": name, "Layer": number, "LabelValue": 1}.items():
            layers.SetMetaData(f"Segment{number}_{key}", str(value))
    for path in ("with.nii", "without.nii", save(layers, "a.seg.nrrd"), Path("plain.nii").rename("plain.nii.gz")):
        assert np.array_equal(read_mask(Path(path)).volume.array, TRUE.array), path


def test_other_organs_are_dropped_on_request(clean):
    organs = np.where(GUESS.array, GUESS.array + 20, 0).astype(np.uint8)
    organs[0, 0, :15] = range(1, 16)
    files = save(to_itk(GUESS.with_array(organs)), "p.mha"), save(to_itk(TRUE), "r.mha")
    with pytest.raises(benchkit.InputError, match="write pz=21,tz=22,background=rest"):
        scores(*files, pred_labels="pz=21,tz=22")
    pd.testing.assert_frame_equal(scores(*files, pred_labels="pz=21,tz=22,background=rest"), clean)


def test_a_header_that_cannot_be_taken_at_its_word_is_refused(clean):
    reference, guess = save(to_itk(TRUE), "r.mha"), to_itk(GUESS)
    resized = sitk.Shrink(guess, (2, 2, 1))
    resized.SetSpacing(guess.GetSpacing())
    resized.SetOrigin(guess.GetOrigin())
    whole = nib.load(save(guess, "whole.nii"))
    crop = whole.slicer[1:, 1:, :]
    crop.set_sform(crop.affine, code="aligned")
    crop.set_qform(whole.affine, code="scanner", update_affine=False)
    nib.save(crop, "crop.nii")
    transposed = sitk.GetImageFromArray(sitk.GetArrayFromImage(guess).T)
    for setting in ("Spacing", "Origin", "Direction"):
        getattr(transposed, f"Set{setting}")(getattr(guess, f"Get{setting}")())
    for path, cause in (
        (save(resized, "small.mha"), "resized"),
        ("crop.nii", "disagree"),
        (save(transposed, "t.mha"), "displaced"),
    ):
        with pytest.raises(benchkit.InputError, match=cause):
            scores(path, reference)
    bare = save(sitk.GetImageFromArray(TRUE.stored()[0]), "bare.mha")
    pd.testing.assert_frame_equal(scores("whole.nii", bare, align="voxel"), clean, atol=1e-4)


@pytest.mark.parametrize("fill", [-32768, -1024, 32767])
def test_extreme_padding_reads_as_black(fill):
    images = [np.where(np.arange(72) < 9, value, SCAN.array).astype(np.int16) for value in (0, fill)]
    black, padded = (read_scan([(save(to_itk(SCAN.with_array(a)), f"{n}.mha"), 0)]) for n, a in enumerate(images))
    assert (np.array_equal(black.array, padded.array), black.remarks, len(padded.remarks)) == (True, (), 1)


def test_a_normalised_scan_keeps_its_negative_values():
    scan = SCAN.with_array(((SCAN.array - SCAN.array.mean()) / SCAN.array.std()).astype(np.float32))
    assert np.array_equal(read_scan([(save(to_itk(scan), "z.mha"), 0)]).array, scan.array)


def write_folder(change=lambda scan, labels: (scan, labels), names=ZONES):
    """Four cases with no manifest, of which `odd` is changed."""
    for seed, case in enumerate(("a", "b", "c", "odd")):
        scan, labels = change(*make_case(SITES[0], seed)) if case == "odd" else make_case(SITES[0], seed)
        save(to_itk(scan), f"set/images/{case}_t2.nii.gz")
        save(to_itk(labels), f"set/labels/{case}_seg.nii.gz")
    Path("set/dataset.json").write_text(json.dumps({"labels": names}))
    return "set"


def relabelled(change):
    return lambda scan, labels: (scan, labels.with_array(change(labels.array).astype(np.uint8)))


def scaled(factor):
    return lambda *both: (replace(one, affine=one.affine * [*[factor] * 3, 1]) for one in both)


def with_stray(array):
    array[0, 5, 5] = 2
    return array


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (scaled(0.001), "no MRI has"),
        (scaled(6), "ml. Is its spacing right"),
        (relabelled(lambda array: array == 0), "inverted"),
        (relabelled(lambda array: array.choose([0, 2, 1])), "swapped"),
        (lambda scan, labels: (replace(scan, array=scan.array[:, :8]), labels), "outside its scan"),
    ],
)
def test_a_case_that_cannot_be_true_is_refused_by_name(change, cause):
    with pytest.raises(benchkit.InputError, match=f"^Dataset set: case odd: .*{cause}"):
        benchkit.check_data(write_folder(change))


@pytest.mark.parametrize(
    ("change", "doubt"),
    [
        (scaled(0.4), "usual 5 to 400"),
        (relabelled(lambda array: array > 0), "one zone"),
        (relabelled(with_stray), "stray"),
    ],
)
def test_a_case_that_may_be_true_is_named_and_the_board_repeats_it_without_the_name(change, doubt, capsys):
    (note,) = [note for note in open_datasets([write_folder(change)], Reading())[0].about.notes if doubt in note]
    assert (note.startswith("1 case: "), "set: odd" in capsys.readouterr().err) == (True, True)


def test_regions_and_an_ignore_label_of_nnunet():
    def ignoring(rows):
        return relabelled(lambda array: np.where(np.isin(np.arange(80), rows)[:, None], 3, array))

    names = {"background": 0, "prostate": [1, 2], "TZ": [2], "ignore": 3}
    odd = open_datasets([write_folder(ignoring([0]), names)], Reading())[0].cases[-1]
    assert np.array_equal(odd.read()[1].array, make_case(SITES[0], 3)[1].array)
    with pytest.raises(benchkit.InputError, match=r"case odd: .*partly drawn"):
        benchkit.check_data(write_folder(ignoring([40]), names))


@pytest.mark.parametrize("name", ["promise12", "msd-prostate", "nci-isbi", "prostatex"])
def test_the_real_sets_raise_no_alarm(real_data, name, capsys):
    notes = benchkit.check_data(real_data / name if name == "prostatex" else name, data_dir=real_data).attrs["notes"]
    expected = ("cases,", "Centres", "no patient ids", "erratum", "no label", "Licence", "Cite")
    assert ([note for note in notes if not any(words in note for words in expected)], capsys.readouterr().err) == (
        [],
        "",
    )
