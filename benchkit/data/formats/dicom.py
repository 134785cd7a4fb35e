"""DICOM series: found by content, ordered by position, and checked for gaps."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from benchkit.common.errors import InputError, some
from benchkit.common.files import walk
from benchkit.data.formats.itk import affine_of, check_size, open_header

SERIES, DESCRIPTION, PATIENT = "0020|000e", "0008|103e", "0010|0020"


def is_dicom(path: Path) -> bool:
    if not path.is_file() or path.name.upper() == "DICOMDIR":
        return False
    with path.open("rb") as file:
        return path.suffix.lower() in (".dcm", ".ima") or file.read(132)[128:] == b"DICM"


def dicom_files(folder: Path) -> list[Path]:
    return [path for path in walk(folder) if is_dicom(path)]


def series_in(folder: Path) -> dict[str, list[sitk.ImageFileReader]]:
    """The slice headers of each series below a folder."""
    series = defaultdict(list)
    for path in dicom_files(folder):
        header = _header(path)
        series[tag(header, SERIES)].append(header)
    return series


def tag(header: sitk.ImageFileReader, key: str) -> str:
    return header.GetMetaData(key).strip(" \0") if header.HasMetaDataKey(key) else ""


def patient_id(folder: Path) -> str:
    first = next(filter(is_dicom, walk(folder)), None)
    return tag(_header(first), PATIENT) if first else ""


def read_series(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The array as (channel, k, j, i) and the LPS affine of the one series below a folder."""
    series = series_in(folder)
    if not series:
        raise InputError(f"{folder} holds no DICOM files.")
    if len(series) > 1:
        names = (f"'{tag(s[0], DESCRIPTION)}' ({len(s)} slices, {uid})" for uid, s in series.items())
        raise InputError(
            f"{folder} holds {len(series)} series: {some(names)}. Put the T2 series in a folder of its own."
        )
    (headers,) = series.values()
    affine = affine_of(headers[0])
    check_size(folder, [len(headers), *headers[0].GetSize()])
    if any(
        header.GetSize() != headers[0].GetSize()
        or not np.allclose(affine_of(header)[:3, :2], affine[:3, :2], atol=1e-2)
        for header in headers
    ):
        raise InputError(f"{folder}: the slices differ in size or orientation. Keep only the axial stack.")
    if len(headers) > 1:
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        headers.sort(key=lambda header: float(normal @ header.GetOrigin()))
        positions = np.array([header.GetOrigin() for header in headers])
        _check_even(folder, headers, np.linalg.norm(np.diff(positions, axis=0), axis=1))
        affine[:3, 2] = (positions[-1] - positions[0]) / (len(headers) - 1)
        affine[:3, 3] = positions[0]
    return np.concatenate([_pixels(header) for header in headers])[None], affine


def _check_even(folder: Path, headers: list[sitk.ImageFileReader], steps: np.ndarray) -> None:
    def around(step: int) -> str:
        return " and ".join(Path(header.GetFileName()).name for header in headers[step : step + 2])

    if steps.min() < 1e-3:
        raise InputError(f"{folder}: {around(int(steps.argmin()))} lie at the same position. Remove one.")
    if steps.max() > 1.2 * steps.min():
        raise InputError(
            f"{folder}: a slice is missing: there is a gap of {steps.max():.1f} mm between "
            f"{around(int(steps.argmax()))}, where others are {steps.min():.1f} mm apart. Export it again."
        )


def _header(path: Path) -> sitk.ImageFileReader:
    try:
        return open_header(path, "GDCMImageIO")
    except RuntimeError as error:
        raise InputError(f"{path} is not a readable DICOM image. Is it truncated?") from error


def _pixels(header: sitk.ImageFileReader) -> np.ndarray:
    try:
        return sitk.GetArrayFromImage(header.Execute())
    except RuntimeError as error:
        raise InputError(f"{header.GetFileName()} has unreadable pixels. Is it truncated?") from error
