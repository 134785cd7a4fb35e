"""Opening every case of a listing, so that all problems show before any training."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchkit.common.errors import InputError, counted, raise_problems, some
from benchkit.common.files import digest, file_digest
from benchkit.common.parallel import in_parallel
from benchkit.common.progress import say
from benchkit.common.records import Frozen, read_optional, write_record
from benchkit.data.cohort.identity import ROUNDED_BY_A_SPREADSHEET, known, name_key
from benchkit.data.dataset import RESAMPLED, About, Case, CaseFiles, Dataset, Listing
from benchkit.data.formats import dicom
from benchkit.data.formats.io import extension, files_of
from benchkit.data.formats.pairing import folded
from benchkit.data.labels import ZONES, fitting_map
from benchkit.data.plausibility import check_ignored, doubts, pz_ahead_mm, swap_problems, zone_doubts

READER_VERSION = 2
NO_PATIENT_IDS = "There are no patient ids, so each scan counts as a patient."


class Facts(Frozen):
    image: str
    label: str
    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    values: tuple[int, ...]
    named_zones: bool
    remarks: list[str]  # repairs and doubts
    gland_ml: float
    pz_ahead_mm: float | None
    dicom_patient: str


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
    listed = [replace(files, declared=listing.labels) for files in listing.cases]
    for facts, files in zip(
        in_parallel(partial(_inspect, cache=cache), listed, f"Checking {about.name}"), listed, strict=True
    ):
        if isinstance(facts, InputError):
            problems.append(f"case {files.id}: {facts}")
        else:
            readable.append((files, facts))

    filled = [facts for _, facts in readable if facts.values]
    labels = fitting_map(
        listing.labels, [f.values for f in filled], bool(filled) and all(f.named_zones for f in filled)
    )
    swapped = swap_problems([facts.pz_ahead_mm for facts in filled], labels)
    remarks = {}
    for files, facts in readable:
        try:
            labels.check(facts.values, files.label)
            remarks[files.id] = facts.remarks + zone_doubts(
                facts.values, None if swapped else facts.pz_ahead_mm, labels, files.label
            )
        except InputError as error:
            problems.append(f"case {files.id}: {error}")
    if readable and not any(facts.gland_ml for _, facts in readable):
        problems.append("every label is empty.")
    raise_problems(f"Dataset {about.name}", problems + swapped)

    named = _with_patients(readable)
    cases = [
        Case(files, labels, f.image, f.label, f.shape, f.spacing, f.gland_ml)
        for files, (_, f) in zip(named, readable, strict=True)
    ]
    notes = [*about.notes, *listing.notes, *_notes(remarks, about)]
    if listing.labels not in (None, labels):
        notes.append("Every mask is binary, so they are taken as glands and not as a zone.")
    if not any(files.patient for files in named):
        notes.append(NO_PATIENT_IDS)
    elif unnamed := sum(not files.patient for files in named):
        notes.append(f"{unnamed} scans have no patient id, and each counts as a patient.")
    cases.sort(key=lambda case: case.id)
    return Dataset(replace(about, notes=tuple(notes)), tuple(cases), labels, listing.channels)


def _inspect(files: CaseFiles, cache: Path | None) -> Facts | InputError:
    try:
        if cache is None:
            return _measure(files)
        record = cache / "cases" / f"{_bytes_key(files)}.json"
        if (facts := read_optional(record, Facts)) is None:
            write_record(record, facts := _measure(files))
        return facts
    except InputError as error:
        return error


def _bytes_key(files: CaseFiles) -> str:
    """Hashing is much faster than decoding and, unlike a time stamp, never misses an edit."""
    try:
        paths = [*dict(files.image), files.label]
        contents = [[file_digest(part) for part in files_of(path)] for path in paths]
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from error
    channels = [channel for _, channel in files.image]
    return digest(READER_VERSION, contents, channels, files.align, files.erratum, str(files.declared))


def _measure(files: CaseFiles) -> Facts:
    (scan, (mask, values, named_zones), repairs), labels = files.read(), files.declared
    if labels and labels.ignored:
        check_ignored(mask, labels, files.label)
    classes = mask.with_array(labels.apply(mask.array)) if labels and labels.covers(values) else mask
    source = files.image[0][0]
    return Facts(
        image=scan.digest(),
        label=mask.digest(),
        shape=scan.shape,
        spacing=scan.spacing,
        values=values,
        named_zones=named_zones,
        remarks=repairs + (doubts(classes, files.label) if values else ["its mask is empty"]),
        gland_ml=int(np.count_nonzero(classes.array)) * mask.voxel_ml,
        pz_ahead_mm=pz_ahead_mm(classes) if named_zones or (labels and labels.classes == ZONES) else None,
        dicom_patient="" if extension(source) else dicom.patient_id(source),
    )


def _with_patients(readable: list[tuple[CaseFiles, Facts]]) -> list[CaseFiles]:
    """Without placeholders, and with one spelling of each site.

    A listed patient id wins, also for unlisted scans that share its DICOM PatientID.
    """
    in_headers = ["" if facts.dicom_patient == "0" else known(facts.dicom_patient) for _, facts in readable]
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


def _notes(remarks: dict[str, list[str]], about: About) -> list[str]:
    """What the board repeats. A private dataset's cases are named only here, with the details."""
    cases, details = defaultdict(list), defaultdict(list)
    for case, own in remarks.items():
        for text, _, detail in (remark.partition(": ") for remark in own):
            cases[text].append(case)
            details[text].append(f"{case} ({detail})" if detail else case)
    for text, named in details.items():
        if text != RESAMPLED and (not about.public or named != cases[text]):
            say(f"{about.name}: {some(named, 20)}: {text}.")
    return [f"{some(ids) if about.public else counted(len(ids), 'case')}: {text}." for text, ids in cases.items()]
