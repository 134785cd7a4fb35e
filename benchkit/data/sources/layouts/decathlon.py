"""A folder of scans beside one of masks: MSD's 4D files, nnU-Net's file for each channel, or plain `images`."""

import re
from collections.abc import Sequence
from pathlib import Path

from benchkit.common.files import walk
from benchkit.data.dataset import CaseFiles, Listing
from benchkit.data.formats.io import stem
from benchkit.data.formats.pairing import case_names, match, volumes_in
from benchkit.data.sources.layouts.description import choose_channels, described, read_description

# Task05's two masks with no peripheral zone give the transition zone the peripheral zone's value.
T2_SUFFIX = re.compile(r"[_\-. ](t2w?|image|img)$", re.IGNORECASE)
TASK05_ERRATA = {"prostate_18": (1, 2), "prostate_32": (1, 2)}


def read(roots: list[Path], channels: Sequence[str] | None = None, task05: bool = False) -> Listing:
    found = [path.parent for root in roots for path in walk(root) if path.name.lower() == "imagestr"]
    if len(found) != 1:
        return Listing([], problems=[f"{roots[0]} must hold one imagesTr folder, not {len(found)}."])
    return _read(found[0], ("imagesTr", "labelsTr"), channels, task05)


def plain_folders(folder: Path) -> tuple[str, str] | None:
    names = {path.name.lower() for path in folder.iterdir() if path.is_dir()} if folder.is_dir() else set()
    return next((("images", masks) for masks in ("labels", "masks") if {"images", masks} <= names), None)


def read_plain(folder: Path, names: tuple[str, str], channels: Sequence[str] | None) -> Listing:
    return _read(folder, names, channels, task05=False)


def _read(folder: Path, folders: tuple[str, str], channels: Sequence[str] | None, task05: bool) -> Listing:
    parts = {path.name.lower(): path for path in folder.iterdir()}
    description = read_description(folder / "dataset.json")
    if task05:
        description = {"labels": "pz=1,tz=2", "modality": {"0": "T2", "1": "ADC"}} | description
    task05 = task05 or (description.get("name") == "PROSTATE" and "Radboud" in str(description.get("reference")))
    chosen = choose_channels(description, channels)

    files, masks = (volumes_in(parts.get(name.lower(), folder / name)) for name in folders)
    names = {stem(path) for path in files}
    split_channels = (
        all(re.search(r"._\d{4}$", name) for name in names)
        and names.isdisjoint(map(stem, masks))
        and not _numbered_cases(names, masks)
    )
    images: dict[str, dict[int, Path]] = {}
    problems = []
    for path in files:
        case, number = (
            (stem(path)[:-5], int(stem(path)[-4:]))
            if split_channels
            else (T2_SUFFIX.sub("", stem(path)) if folders[0] == "images" else stem(path), 0)
        )
        if (first := images.setdefault(case, {}).setdefault(number, path)) != path:
            problems.append(f"case {case} has 2 candidates: {first} and {path}. Keep one.")
    labels, doubled = match(images, masks)
    problems += doubled or [f"{path} has no scan in {folders[0]}." for path in masks if path not in labels.values()]

    cases = []
    for case, paths in images.items():
        if case not in labels:
            problems.append(f"case {case} has no mask in {folders[1]}.")
        elif split_channels and (missing := set(chosen.values()) - paths.keys()):
            problems.append(f"case {case} has no file for channel {min(missing):04}.")
        else:
            image = [(paths[n], 0) if split_channels else (paths[0], n) for n in chosen.values()]
            extra = description.get("benchkit_cases", {}).get(case, {})
            site = extra.get("site", "RUNMC" if task05 else "")
            erratum = TASK05_ERRATA.get(case) if task05 else None
            cases.append(CaseFiles(case, image, labels[case], extra.get("patient", ""), site, erratum=erratum))
    listing = Listing(cases, channels=tuple(chosen), problems=problems, name=folder.resolve().name)
    return described(listing, description, folder / "dataset.json")


def _numbered_cases(names: set[str], masks: list[Path]) -> bool:
    """As `case_0001` is beside `case_0001_seg`."""
    return bool(names & set(case_names(masks)))
