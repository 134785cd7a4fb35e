import gzip
import itertools

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from benchkit.common.errors import InputError
from benchkit.data.formats.io import read_scan, read_volume, write_volume
from tests.helpers import like, phantom_images, save, save_dicom

ORIENTATIONS = ["".join(p) for signs in itertools.product("LR", "PA", "SI") for p in itertools.permutations(signs)]


@pytest.fixture(scope="module")
def image():
    return phantom_images(site=2)[0]


def assert_same(volume, image):
    canonical = sitk.DICOMOrient(image, "LPS")
    assert np.array_equal(volume.array[0], sitk.GetArrayFromImage(canonical))
    corner = canonical.TransformIndexToPhysicalPoint((3, 5, 7))
    assert volume.affine @ (3, 5, 7, 1) == pytest.approx((*corner, 1), abs=1e-2)


@pytest.mark.parametrize(
    "name", ["a.nii", "a.nii.gz", "a.mha", "a.mhd", "a.nrrd", "a.nhdr", "SCAN.NII.GZ", "B.Nrrd", "é t.1.2.MHA"]
)
def test_formats_and_names_read_alike(image, tmp_path, name):
    assert_same(read_volume(save(image, tmp_path / name)), image)


def test_every_orientation_reads_alike_and_is_written_back_as_it_came(image, tmp_path):
    for orientation in ORIENTATIONS:
        stored = sitk.DICOMOrient(image, orientation)
        volume = read_volume(save(stored, tmp_path / "in.nii"))
        assert_same(volume, image)
        write_volume(volume, tmp_path / "out.mha")
        written = sitk.ReadImage(tmp_path / "out.mha")
        assert np.array_equal(sitk.GetArrayFromImage(written), sitk.GetArrayFromImage(stored))
        assert written.GetOrigin() == pytest.approx(stored.GetOrigin(), abs=1e-3)
        assert written.GetDirection() == pytest.approx(stored.GetDirection(), abs=1e-4)


def test_dicom_out_of_order_and_without_an_extension(image, tmp_path):
    save_dicom(image, tmp_path / "series", suffix="")
    (tmp_path / "series" / "notes.txt").write_text("no image")
    (tmp_path / "series" / "._1").write_bytes(b"\0" * 128 + b"DICM")
    assert_same(read_volume(tmp_path / "series"), image)


def test_dicom_faults_are_named(image, tmp_path):
    files = save_dicom(image, tmp_path / "gap")
    files[5].unlink()
    with pytest.raises(InputError, match=f"slice is missing.*{files[4].name}"):
        read_volume(tmp_path / "gap")

    save_dicom(image, tmp_path / "two")
    save_dicom(image, tmp_path / "two", series="1.2.3.5")
    with pytest.raises(InputError, match=r"2 series.*1\.2\.3\.5"):
        read_volume(tmp_path / "two")

    last = save_dicom(image, tmp_path / "cut")[-1]
    last.write_bytes(last.read_bytes()[:-3000])
    with pytest.raises(InputError, match=last.name):
        read_volume(tmp_path / "cut")


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.mha", "a.nrrd"])
@pytest.mark.parametrize("share", [0, 0.002, 0.9])
def test_truncated_files_are_named(image, tmp_path, name, share):
    path = save(image, tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=name):
        read_volume(path)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.mha", "a.nrrd"])
def test_damage_inside_compressed_data_is_named(image, tmp_path, name):
    path = save(image, tmp_path / name)
    content = path.read_bytes()
    path.write_bytes(content[:5000] + bytes(40) + content[5040:])
    with pytest.raises(InputError, match="damaged"):
        read_volume(path)


def test_missing_raw_file_is_named(image, tmp_path):
    path = save(image, tmp_path / "a.mhd")
    (tmp_path / "a.zraw").unlink()
    with pytest.raises(InputError, match=r"a\.zraw, which is missing"):
        read_volume(path)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.mha"])
def test_nan_and_constant_images_are_named(image, tmp_path, name):
    array = sitk.GetArrayFromImage(image).astype(np.float32)
    array[3, 3, 3] = np.nan
    with pytest.raises(InputError, match="NaN"):
        read_scan([(save(like(array, image), tmp_path / name), 0)])
    with pytest.raises(InputError, match="constant"):
        read_scan([(save(image * 0, tmp_path / name), 0)])


@pytest.mark.parametrize(("skew", "accepted"), [(2e-3, True), (0.2, False)])
def test_rounded_cosines_are_read_and_shear_is_refused(tmp_path, skew, accepted):
    affine = np.diag([0.5, 0.5, 3, 1])
    affine[0, 1] = 0.5 * skew
    nib.save(nib.Nifti1Image(np.ones((8, 8, 4), np.uint8), affine), tmp_path / "skew.nii.gz")
    if accepted:
        assert read_volume(tmp_path / "skew.nii.gz").spacing == pytest.approx((3, 0.5, 0.5), abs=1e-4)
    else:
        with pytest.raises(InputError, match=r"skew\.nii\.gz is sheared"):
            read_volume(tmp_path / "skew.nii.gz")


def test_nifti_scaling_units_and_version_2(tmp_path):
    values = np.linspace(0, 1000, 256).reshape(8, 8, 4)
    image = nib.Nifti2Image(values, np.diag([-0.0005, -0.0005, 0.003, 1]), dtype=np.int16)
    image.header.set_xyzt_units("meter")
    nib.save(image, tmp_path / "a.nii")
    volume = read_volume(tmp_path / "a.nii")
    assert volume.spacing == pytest.approx((3, 0.5, 0.5))
    assert np.allclose(volume.array[0], values.T, atol=0.05)


def test_oversized_headers_are_refused_before_reading(tmp_path):
    header = nib.Nifti1Header()
    header.set_data_shape((30000, 30000, 30000))
    (tmp_path / "big.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(200)))
    (tmp_path / "big.mha").write_text(
        "ObjectType = Image\nNDims = 3\nDimSize = 9000 9000 9000\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    )
    for name in ("big.nii.gz", "big.mha"):
        with pytest.raises(InputError, match=r"limit is 2\^30"):
            read_volume(tmp_path / name)


def test_real_dicom_matches_simpleitk(real_data):
    folder = real_data / "prostatex" / "images" / "ProstateX-0004"
    assert_same(read_volume(folder), sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))))
