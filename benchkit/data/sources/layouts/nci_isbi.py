"""NCI-ISBI 2013: DICOM series in whatever folders a download tool made, and NRRD labels."""

from collections import defaultdict
from pathlib import Path

from benchkit.common.errors import some
from benchkit.common.files import walk
from benchkit.data.dataset import CaseFiles, Listing
from benchkit.data.formats import dicom
from benchkit.data.formats.io import extension
from benchkit.data.formats.pairing import case_name, match
from benchkit.data.labels import LabelMap

SITES = {"Prostate3T": "RUNMC", "ProstateDx": "BMC"}
TEST_COHORT = "-03-"  # in patient ids, where 01 is training and 02 the leaderboard


def read(roots: list[Path], test_only: bool = False) -> Listing:
    paths = [path for root in roots for path in walk(root)]
    cohort = TEST_COHORT if test_only else "-"
    folders = defaultdict(list)
    for folder in sorted({path.parent for path in paths if dicom.is_dicom(path)}):
        if cohort in (patient := dicom.patient_id(folder)):
            folders[patient].append(folder)
    masks = [path for path in paths if extension(path) and cohort in path.name]
    corrected = {case_name(path) for path in masks if "corrected" in path.name.lower()}
    masks = [path for path in masks if "corrected" in path.name.lower() or case_name(path) not in corrected]
    labels, problems = match(folders, masks)
    problems = problems or [f"{path} has no DICOM series." for path in masks if path not in labels.values()]
    cases = []
    for patient, label in labels.items():
        if len(folders[patient]) > 1:
            problems.append(f"patient {patient} has several series: {some(folders[patient])}. Keep the T2 one.")
        # Some labels have another slice count or spacing than their scan, but true headers.
        site = SITES.get(patient.partition("-")[0], "")
        cases.append(CaseFiles(patient, [(folders[patient][0], 0)], label, patient, site, align="world"))
    unlabelled = sorted(folders.keys() - labels.keys())
    notes = [f"Series with no label are not used: {some(unlabelled)}."] if unlabelled else []
    return Listing(cases, LabelMap.parse("pz=1,tz=2"), problems=problems, notes=notes)
