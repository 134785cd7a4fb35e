"""Opening every case of a listing, so that all problems show before any training."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchkit.common.errors import InputError, raise_problems, some
from benchkit.common.files import digest, file_digest, read_cached, write_json
from benchkit.common.parallel import in_parallel
from benchkit.data.cohort.identity import ROUNDED_BY_A_SPREADSHEET, known, name_key
from benchkit.data.dataset import About, Case, CaseFiles, Dataset, Listing
from benchkit.data.formats import dicom
from benchkit.data.formats.io import files_of
from benchkit.data.formats.masks import pz_in_front, swap_problems
from benchkit.data.formats.pairing import folded
from benchkit.data.labels import ZONES, LabelMap, fitting_map

READER_VERSION = 1
NO_PATIENT_IDS = "There are no patient ids, so each scan counts as a patient."

Facts = dict[str, Any]


def check(listing: Listing, about: About, cache: Path | None = None) -> Dataset:
    problems = list(listing.problems)
    counts = Counter(folded(files.id) for files in listing.cases)
    problems += [f"case {name} is listed {count} times." for name, count in counts.items() if count > 1]
    problems += [
        f"case {files.id}: a spreadsheet has rounded the patient id to {files.patient}. Save that column as text."
        for files in listing.cases
        if ROUNDED_BY_A_SPREADSHEET.fullmatch(files.patient)
    ]
    if not listing.cases and not problems:
        problems.append("no labelled case was found.")

    readable: list[tuple[CaseFiles, Facts]] = []
    inspect = partial(_inspect, labels=listing.labels, cache=cache)
    outcomes = in_parallel(inspect, listing.cases, f"Checking {about.name}")
    for facts, files in zip(outcomes, listing.cases, strict=True):
        if isinstance(facts, InputError):
            problems.append(f"case {files.id}: {facts}")
        else:
            readable.append((files, facts))

    labels = fitting_map(listing.labels, [facts["values"] for _, facts in readable])
    for files, facts in readable:
        try:
            labels.check(facts["values"], files.label)
        except InputError as error:
            problems.append(f"case {files.id}: {error}")
    problems += swap_problems([facts["pz_in_front"] for _, facts in readable], labels)
    if readable and not any(facts["gland_ml"] for _, facts in readable):
        problems.append("every label is empty.")
    raise_problems(f"Dataset {about.name}", problems)

    named = _with_patients(readable)
    cases = [
        Case(files, labels, f["image"], f["label"], tuple(f["shape"]), tuple(f["spacing"]), f["gland_ml"])
        for files, (_, f) in zip(named, readable, strict=True)
    ]
    notes = [*about.notes, *listing.notes, *_repair_notes(readable, about.public)]
    if listing.labels not in (None, labels):
        notes.append("Every mask is binary, so they are taken as glands and not as a zone.")
    if not any(files.patient for files in named):
        notes.append(NO_PATIENT_IDS)
    elif unnamed := sum(not files.patient for files in named):
        notes.append(f"{unnamed} scans have no patient id, and each counts as a patient.")
    cases.sort(key=lambda case: case.id)
    return Dataset(replace(about, notes=tuple(notes)), tuple(cases), labels, listing.channels)


def _inspect(files: CaseFiles, labels: LabelMap | None, cache: Path | None) -> Facts | InputError:
    try:
        if cache is None:
            return _measure(files, labels)
        record = cache / "cases" / f"{_bytes_key(files, labels)}.json"
        if (facts := read_cached(record)) is None:
            write_json(record, facts := _measure(files, labels))
        return facts
    except InputError as error:
        return error


def _bytes_key(files: CaseFiles, labels: LabelMap | None) -> str:
    """Hashing is much faster than decoding and, unlike a time stamp, never misses an edit."""
    try:
        paths = [*dict(files.image), files.label]
        contents = [[file_digest(part) for part in files_of(path)] for path in paths]
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from error
    channels = [channel for _, channel in files.image]
    return digest(READER_VERSION, contents, channels, files.align, files.erratum, str(labels))


def _measure(files: CaseFiles, labels: LabelMap | None) -> Facts:
    scan, mask, values, repairs = files.read()
    if values and not mask.array.any():
        raise InputError(f"{files.label} lies outside its scan. Is it the right file?")
    classes = labels.apply(mask.array) if labels else mask.array
    source = files.image[0][0]
    return {
        "image": scan.digest(),
        "label": mask.digest(),
        "shape": scan.shape,
        "spacing": scan.spacing,
        "values": values,
        "repairs": repairs,
        "gland_ml": int(np.count_nonzero(classes if labels and labels.covers(values) else mask.array)) * mask.voxel_ml,
        "pz_in_front": pz_in_front(classes) if labels and labels.classes == ZONES else None,
        "dicom_patient": dicom.patient_id(source) if source.is_dir() else "",
    }


def _with_patients(readable: list[tuple[CaseFiles, Facts]]) -> list[CaseFiles]:
    """Without placeholders, and with one spelling of each site.

    A listed patient id wins, also for unlisted scans that share its DICOM PatientID.
    """
    in_headers = ["" if facts["dicom_patient"] == "0" else known(facts["dicom_patient"]) for _, facts in readable]
    cases = [replace(files, patient=known(files.patient), site=known(files.site)) for files, _ in readable]
    listed = {
        header: files.patient for files, header in zip(cases, in_headers, strict=True) if header and files.patient
    }
    sites: dict[str, str] = {}
    return [
        replace(
            files,
            patient=files.patient or listed.get(header, header),
            site=sites.setdefault(name_key(files.site), files.site),
        )
        for files, header in zip(cases, in_headers, strict=True)
    ]


def _repair_notes(readable: list[tuple[CaseFiles, Facts]], public: bool) -> list[str]:
    repaired = defaultdict(list)
    for files, facts in readable:
        for repair in facts["repairs"]:
            repaired[repair].append(files.id)
    return [f"{some(ids) if public else f'{len(ids)} cases'}: {repair}." for repair, ids in repaired.items()]
