"""DICOM studies and segmentations, as a hospital's tools write them."""

from pathlib import Path

import highdicom as hd
import numpy as np
import pydicom
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

from benchkit.data.formats.segments import CODES


def write_series(scan, folder, description="t2_tse_tra", **tags):
    """A scan as MR slices, whose names run against their order. Returns them by slice."""
    array, affine = scan.stored()
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    shared = dict.fromkeys(("PatientName", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID"), "")
    shared |= {"AccessionNumber": "", "PatientID": "P1", "Modality": "MR", "SeriesDescription": description}
    shared |= {f"{name}UID": generate_uid() for name in ("StudyInstance", "SeriesInstance", "FrameOfReference")}
    shared |= {"PixelSpacing": spacing[1::-1].round(6).tolist(), "SliceThickness": round(spacing[2], 6)}
    shared |= {"ImageOrientationPatient": (affine[:3, :2] / spacing[:2]).T.ravel().round(8).tolist()}
    Path(folder).mkdir(parents=True, exist_ok=True)
    slices = []
    for k, plane in enumerate(array[0]):
        one = pydicom.Dataset()
        one.file_meta = FileMetaDataset()
        one.file_meta.TransferSyntaxUID, one.SOPClassUID = ExplicitVRLittleEndian, MRImageStorage
        one.update(shared | {"ImagePositionPatient": (affine @ (0, 0, k, 1))[:3].round(6).tolist()} | tags)
        one.set_pixel_data(np.ascontiguousarray(plane, np.int16), "MONOCHROME2", 16)
        one.save_as(Path(folder, f"{description}-{99 - k}.dcm"), enforce_file_format=True)
        slices.append(one)
    return slices


def write_seg(slices, masks, path, coded=()):
    """`masks` are by name, laid out as the slices are. Those in `coded` get that structure's code."""
    tissue = hd.sr.CodedConcept("85756007", "SCT", "Tissue")
    kinds = {name: hd.sr.CodedConcept(CODES[s][0], "SCT", CODES[s][1]) for name, s in dict(coded).items()}
    segments = [
        hd.seg.SegmentDescription(n, name, tissue, kinds.get(name, tissue), "MANUAL") for n, name in enumerate(masks, 1)
    ]
    pixels = np.stack(list(masks.values()), axis=-1).astype(np.uint8)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    hd.seg.Segmentation(slices, pixels, "BINARY", segments, hd.UID(), 9, hd.UID(), 1, "t", "t", "1", "1").save_as(path)
    return Path(path)
