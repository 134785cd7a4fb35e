from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
import pytest
import SimpleITK as sitk

import benchkit
from benchkit.data.formats import dicom_writing
from benchkit.data.formats.align import on_grid
from benchkit.data.formats.dicom_masks import mask_file, read_segments
from benchkit.data.formats.io import read_scan, read_volume, write_volume
from benchkit.data.formats.masks import read_mask
from benchkit.data.formats.scans import list_scans
from benchkit.data.labels import LabelMap
from benchkit.data.opening import Reading, open_datasets
from benchkit.data.sources.phantom import SITES, make_case
from benchkit.data.volume import Volume
from tests.dicoms import write_seg, write_series
from tests.helpers import quick_run

SCAN, LABELS = make_case(SITES[0], 0)
PZ, TZ, GLAND = LABELS.array == 1, LABELS.array == 2, LABELS.array > 0
LESION = PZ & (np.arange(80) < 40)


def placed(path, labels=None, scan=SCAN):
    mask = read_mask(Path(path), labels and LabelMap.parse(labels), lambda: scan)
    return on_grid(mask.volume, scan, Path(path), None)[0].array


@pytest.fixture
def slices():
    return write_series(SCAN, "series")


def test_the_one_axial_t2_is_taken_from_a_study_and_the_choice_is_shown():
    other, study = make_case(SITES[0], 1)[0], {"StudyInstanceUID": "2.25.1"}
    sagittal = replace(other, affine=other.affine[[2, 0, 1, 3]])
    write_series(sagittal, "p7/2", "t2_tse_sag", **study)
    write_series(other, "p7/5", "ep2d_diff_tra", EchoTime=80, RepetitionTime=4000, **study)
    write_series(other, "p7/6", "t1_tse_tra", **study)
    write_seg(
        write_series(SCAN, "p7/3", "AX FSE", EchoTime=110, RepetitionTime=4000, **study), {"a": PZ}, "p7/9/seg.dcm"
    )
    found = read_scan([(Path("p7"), 0)])
    assert (np.array_equal(found.array, SCAN.array), "AX FSE" in found.remarks[0]) == (True, True)
    assert list_scans([Path("p7")], 1) == {"p7": [(Path("p7"), 0)]}
    write_series(other, "p7/4", "T2W_TRA", **study)
    with pytest.raises(benchkit.InputError, match=r"AX FSE.*T2W_TRA"):
        read_volume(Path("p7"))


@pytest.mark.parametrize(
    ("masks", "coded", "labels", "expected"),
    [
        ({"Transition Zone": TZ, "lesion": LESION, "PZ": PZ}, {}, None, LABELS.array),
        ({"a": TZ, "b": PZ}, {"a": "tz", "b": "pz"}, "pz=5,tz=6", np.where(GLAND, LABELS.array + 4, 0)),
        ({"Prostate": GLAND, "PZ": PZ}, {}, None, LABELS.array),
        ({"lesion": LESION, "Prostate": GLAND}, {}, None, GLAND),
        ({"PZ": PZ, "TZ": GLAND}, {}, "gland=1", GLAND),
        ({"a": GLAND, "b": TZ, "c": PZ}, {}, "pz=3,tz=2", np.where(PZ, 3, LABELS.array)),
    ],
)
def test_segments_go_by_code_or_name_and_otherwise_by_the_labels(slices, masks, coded, labels, expected):
    assert np.array_equal(placed(write_seg(slices, masks, "seg.dcm", coded), labels), expected)


@pytest.mark.parametrize(
    ("masks", "labels", "message"),
    [
        ({"PZ": PZ, "TZ": GLAND}, None, "overlap"),
        ({"a": GLAND, "b": TZ}, "pz=1,tz=2", "overlap"),
        ({"a": GLAND, "b": TZ, "c": PZ}, None, "Say which"),
        ({"a": GLAND}, "gland=7", "none of them"),
        ({"prostate": GLAND, "Prostate gland": TZ}, None, "several prostates"),
    ],
)
def test_segments_that_are_ambiguous_are_refused(slices, masks, labels, message):
    with pytest.raises(benchkit.InputError, match=message):
        placed(write_seg(slices, masks, "seg.dcm"), labels)


def test_training_from_dicom_with_seg_gives_the_scores_of_nrrd():
    for seed in range(5):
        scan, labels = make_case(SITES[seed % 3], seed)
        for kind, volume in (("images", scan), ("labels", labels)):
            write_volume(volume, Path(f"files/{kind}/{seed}.nrrd"))
        slices, stored = write_series(scan, f"pacs/images/{seed}/study/3", PatientID=str(seed + 1)), labels.stored()[0]
        write_seg(slices, {"TZ": stored == 2, "PZ": stored == 1}, f"pacs/labels/{seed}.dcm")
    files = quick_run(dataset="files", labels="pz=1,tz=2", workspace="a").scores
    pacs = quick_run(dataset="pacs", workspace="b").scores
    columns = ["case", "structure", "region", "metric", "value"]
    pd.testing.assert_frame_equal(files[columns], pacs[columns], atol=1e-5)


@pytest.mark.parametrize("kind", ["dicom-seg", "rtstruct"])
@pytest.mark.parametrize("site", SITES)
def test_a_written_mask_comes_back_exactly_with_its_holes(kind, site):
    scan, labels = make_case(site, 0)
    labels.array[6, 30:34, 30:34], labels.array[7, 31, 31] = 0, 0
    write_series(scan, "series")
    scan = read_scan([(Path("series"), 0)])
    series = dicom_writing.source_series(Path("series"))
    dicom_writing.WRITERS[kind](scan.with_array(labels.array), ("pz", "tz"), series, "unet", Path("mask.dcm"))
    assert np.array_equal(placed("mask.dcm", scan=scan), labels.array)


def test_predict_writes_dicom_that_refers_to_its_series_and_can_be_scored(slices, cli):
    run = quick_run(budget=960).jobs["folder"].item()
    write_volume(SCAN, Path("scan.nii.gz"))
    refused = cli("predict", run, "series", "scan.nii.gz", "--out", "none", "--format", "rtstruct")
    assert (refused.status, "is not DICOM" in refused.err, Path("none").exists()) == (2, True, False)
    for kind in ("nifti", "dicom-seg", "rtstruct"):
        benchkit.predict(run, "series", kind, format=kind)
    for kind, name in (("dicom-seg", "series.seg.dcm"), ("rtstruct", "series.rtstruct.dcm")):
        text = str(pydicom.dcmread(Path(kind, name)))
        assert all(part in text for part in (slices[0].SeriesInstanceUID, "AUTOMATIC", "279706003", "399384005"))
        for sides in ((kind, "nifti"), ("nifti", kind)):
            scores = benchkit.score(*sides, labels="pz=1,tz=2").query("metric == 'dsc' and region == 'whole'")
            assert list(scores["value"]) == [1, 1, 1]
    assert set(benchkit.score("rtstruct", "dicom-seg")["structure"]) == {"gland", "pz", "tz"}
    assert set(benchkit.score("nifti", "dicom-seg")["structure"]) == {"gland"}


@pytest.mark.parametrize(
    ("seg", "files"),
    [
        ("liver.dcm", "liver_seg.nrrd"),
        ("partial_overlaps.dcm", "partial_overlaps-*.nrrd"),
        ("sparse-labelmap-noppv.dcm", "sparse_labelmap_noppv_seg.nrrd"),
        ("sparse-labelmap-ppv5.dcm", "sparse_labelmap_ppv5_seg.nrrd"),
        *((f"{size}/seg/label.seg", f"{size}/nrrd/label.nrrd") for size in ("23x38x3", "24x38x3")),
    ],
)
def test_real_segs_equal_their_nrrds(real_data, seg, files):
    folder = real_data / "dicom-masks/seg"
    grid, segments = read_segments(mask_file(folder / seg))
    layers = [read_volume(path) for path in folder.glob(files)]
    assert all(layer.shares_grid(grid) for layer in layers)
    for segment in (segment for segment in segments if segment.number):
        assert segment.mask.any()
        assert np.array_equal(segment.mask, np.any([layer.array[0] == segment.number for layer in layers], axis=0))


def test_real_multi_frame_images_and_contours(real_data):
    for size in ("23x38x3", "24x38x3"):
        frames, series = (read_volume(real_data / "dicom-masks/seg" / size / name) for name in ("multiframe", "image"))
        assert frames.shares_grid(series) and np.array_equal(frames.array, series.array)
    assert read_mask(real_data / "dicom-masks/rtstruct").values == (1,)


def test_a_real_series_mask_is_read_back_by_another_library(real_data):
    case = open_datasets(["nci-isbi-test"], Reading(real_data))[0].cases[0]
    (scan, labels), series = case.read(), dicom_writing.source_series(case.files.image[0][0])
    for kind, write in dicom_writing.WRITERS.items():
        write(scan.with_array(labels.array), ("pz", "tz"), series, "unet", Path(f"{kind}.dcm"))
    assert np.array_equal(placed("rtstruct.dcm", scan=scan), labels.array)

    frames = sitk.GetArrayFromImage(sitk.ReadImage("dicom-seg.dcm")) > 0  # decoded by GDCM
    array, affine = np.zeros(scan.stored()[0].shape[1:], np.uint8), scan.stored()[1]
    for frame, about in zip(frames, pydicom.dcmread("dicom-seg.dcm").PerFrameFunctionalGroupsSequence, strict=True):
        k = np.linalg.solve(affine, [*map(float, about.PlanePositionSequence[0].ImagePositionPatient), 1])[2]
        array[round(k)][frame] = about.SegmentIdentificationSequence[0].ReferencedSegmentNumber
    assert np.array_equal(Volume.from_stored(array, affine).array, labels.array)
