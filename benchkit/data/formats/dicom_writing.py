"""Writing a mask as a DICOM SEG or RTSTRUCT that refers to its source series."""

import warnings
from collections.abc import Iterator, Sequence
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ImplicitVRLittleEndian, generate_uid

from benchkit.common.atomic import atomic
from benchkit.common.errors import InputError
from benchkit.data.formats import dicom
from benchkit.data.formats.segments import CODES
from benchkit.data.volume import Volume

MAKER = "benchkit"
DESCRIPTION = "Automatic segmentation, for research only"
SERIES_NUMBER = 900
MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
NEEDED = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "FrameOfReferenceUID")
DETACHED_STUDY = "1.2.840.10008.3.1.2.3.1"
COLOURS = ([255, 159, 28], [47, 157, 244])


def source_series(path: Path) -> dicom.Series:
    """The headers that a mask of this scan refers to, or the reason why it cannot."""
    if not dicom.dicom_files(path):
        raise InputError(f"{path} is not DICOM, so a DICOM mask has no series to refer to. Use --format nifti.")
    series, _ = dicom.chosen_series(path)
    for header in series:
        for keyword in (keyword for keyword in NEEDED if not header.get(keyword)):
            raise InputError(f"{header.filename!s} has no {keyword} for a DICOM mask to refer to. Use --format nifti.")
        for keyword in MAY_BE_EMPTY:  # anonymisers drop them
            header.setdefault(keyword, "")
    return series


def write_seg(mask: Volume, structures: Sequence[str], series: dicom.Series, model: str, path: Path) -> None:
    import highdicom as hd  # slow to import

    learnt = hd.sr.CodedConcept("123110", "DCM", "Artificial Intelligence")
    algorithm = hd.AlgorithmIdentificationSequence(_short(model), learnt, version("prostate-benchkit"))
    anatomy = hd.sr.CodedConcept("123037004", "SCT", "Anatomical Structure")
    segments = [
        hd.seg.SegmentDescription(
            number, name, anatomy, hd.sr.CodedConcept(code, "SCT", meaning), "AUTOMATIC", algorithm
        )
        for number, name, code, meaning in _described(structures)
    ]
    array, affine = mask.stored()
    pixels: Any = np.ascontiguousarray(array)
    if "PerFrameFunctionalGroupsSequence" in series[0]:  # whose frames may be in any order
        pixels = hd.Volume(pixels, affine[:, [2, 1, 0, 3]], "PATIENT", series[0].FrameOfReferenceUID)
    else:
        for header in series:  # readers take the spacing from these, which a scanner may omit or round
            header.SpacingBetweenSlices = _decimal(np.linalg.norm(affine[:3, 2]))
            header.SliceThickness = header.get("SliceThickness") or header.SpacingBetweenSlices
    identity = (hd.UID(), SERIES_NUMBER, hd.UID(), 1, MAKER, MAKER, version("prostate-benchkit"), "none")
    with warnings.catch_warnings(action="ignore"), dicom.named_if_unreadable(str(series[0].filename)):
        seg = hd.seg.Segmentation(
            series, pixels, "BINARY", segments, *identity, omit_empty_frames=False, series_description=DESCRIPTION
        )
    _save(seg, path)


def write_rtstruct(mask: Volume, structures: Sequence[str], series: dicom.Series, model: str, path: Path) -> None:
    first, now, (array, affine) = series[0], datetime.now(), mask.stored()
    frame, described = first.FrameOfReferenceUID, list(_described(structures))
    referenced = _item(SeriesInstanceUID=first.SeriesInstanceUID, ContourImageSequence=list(map(_reference, series)))
    study = _item(
        ReferencedSOPClassUID=DETACHED_STUDY,
        ReferencedSOPInstanceUID=first.StudyInstanceUID,
        RTReferencedSeriesSequence=[referenced],
    )
    result = _item(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=dicom.STRUCTURE_SET,
        SOPInstanceUID=generate_uid(),
        **{keyword: str(first.get(keyword) or "") for keyword in (*MAY_BE_EMPTY, "StudyInstanceUID")},
        Modality="RTSTRUCT",
        SeriesInstanceUID=generate_uid(),
        SeriesNumber=SERIES_NUMBER,
        SeriesDescription=DESCRIPTION,
        InstanceNumber=1,
        OperatorsName="",
        Manufacturer=MAKER,
        SoftwareVersions=version("prostate-benchkit"),
        FrameOfReferenceUID=frame,
        PositionReferenceIndicator="",
        StructureSetLabel=MAKER,
        StructureSetDate=now.strftime("%Y%m%d"),
        StructureSetTime=now.strftime("%H%M%S"),
        ApprovalStatus="UNAPPROVED",
        ReferencedFrameOfReferenceSequence=[_item(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])],
        StructureSetROISequence=[
            _item(
                ROINumber=number,
                ROIName=name,
                ReferencedFrameOfReferenceUID=frame,
                ROIGenerationAlgorithm="AUTOMATIC",
                ROIGenerationDescription=_short(model),
            )
            for number, name, _, _ in described
        ],
        ROIContourSequence=[
            _item(
                ReferencedROINumber=number,
                ROIDisplayColor=COLOURS[number - 1],
                ContourSequence=list(_contours(array == number, affine, series)),
            )
            for number, *_ in described
        ],
        RTROIObservationsSequence=[
            _item(
                ObservationNumber=number,
                ReferencedROINumber=number,
                RTROIInterpretedType="ORGAN",
                ROIInterpreter="",
                RTROIIdentificationCodeSequence=[
                    _item(CodeValue=code, CodingSchemeDesignator="SCT", CodeMeaning=meaning)
                ],
            )
            for number, _, code, meaning in described
        ],
    )
    result.file_meta = FileMetaDataset()
    result.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian  # the explicit one limits a contour to 64 kB
    _save(result, path)


WRITERS = {"dicom-seg": write_seg, "rtstruct": write_rtstruct}


def _described(structures: Sequence[str]) -> Iterator[tuple[int, str, str, str]]:
    for number, structure in enumerate(structures, 1):
        code, meaning = CODES.get(structure, CODES["gland"])
        yield number, meaning.removesuffix(" of the prostate") if structure in CODES else structure, code, meaning


def _contours(mask: np.ndarray, affine: np.ndarray, series: dicom.Series) -> Iterator[pydicom.Dataset]:
    """Halfway between the pixels' centres, so that filling them gives the mask again."""
    from contourpy import contour_generator

    for k in np.flatnonzero(mask.any(axis=(1, 2))).tolist():
        for line in contour_generator(z=np.pad(mask[k], 1).astype(float)).lines(0.5):
            corners = np.asarray(line)[:-1] - 1
            points = np.column_stack([corners, np.full(len(corners), k), np.ones(len(corners))]) @ affine[:3].T
            yield _item(
                ContourImageSequence=[_reference(series[min(k, len(series) - 1)])],
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(points),
                ContourData=list(map(_decimal, points.ravel())),
            )


def _reference(header: pydicom.Dataset) -> pydicom.Dataset:
    return _item(ReferencedSOPClassUID=header.SOPClassUID, ReferencedSOPInstanceUID=header.SOPInstanceUID)


def _item(**values: object) -> pydicom.Dataset:
    item = pydicom.Dataset()
    item.update(values)  # type: ignore[arg-type]
    return item


def _decimal(value: float | np.floating) -> str:
    return f"{value:.6f}"


def _short(text: str) -> str:
    """As DICOM's long string, which is 64 plain characters."""
    return text.encode("ascii", "replace").decode().replace("\\", "/")[:64]


def _save(dataset: pydicom.Dataset, path: Path) -> None:
    with atomic(path) as scratch:
        dataset.save_as(scratch, enforce_file_format=True)
