"""Folders of `imagesTr` and `labelsTr`: MSD's 4D files, or nnU-Net's file for each channel."""

import re
from collections.abc import Sequence
from pathlib import Path

from benchkit.common.files import walk
from benchkit.data.dataset import CaseFiles, Listing
from benchkit.data.formats.io import stem
from benchkit.data.formats.pairing import match, volumes_in
from benchkit.data.sources.layouts.description import choose_channels, described, read_description

# Task05's two masks with no peripheral zone give the transition zone the peripheral zone's value.
TASK05_ERRATA = {"prostate_18": (1, 2), "prostate_32": (1, 2)}


def read(roots: list[Path], channels: Sequence[str] | None = None, task05: bool = False) -> Listing:
    found = [path.parent for root in roots for path in walk(root) if path.name.lower() == "imagestr"]
    if len(found) != 1:
        return Listing([], problems=[f"{roots[0]} must hold one imagesTr folder, not {len(found)}."])
    folder = found[0]
    parts = {path.name.lower(): path for path in folder.iterdir()}
    description = read_description(folder / "dataset.json")
    if task05:
        description = {"labels": "pz=1,tz=2", "modality": {"0": "T2", "1": "ADC"}} | description
    task05 = task05 or (description.get("name") == "PROSTATE" and "Radboud" in str(description.get("reference")))
    chosen = choose_channels(description, channels)

    files = volumes_in(parts["imagestr"])
    masks = volumes_in(parts.get("labelstr", folder / "labelsTr"))
    names = {stem(path) for path in files}
    split_channels = all(re.search(r"._\d{4}$", name) for name in names) and names.isdisjoint(map(stem, masks))
    images: dict[str, dict[int, Path]] = {}
    problems = []
    for path in files:
        case, number = (stem(path)[:-5], int(stem(path)[-4:])) if split_channels else (stem(path), 0)
        if (first := images.setdefault(case, {}).setdefault(number, path)) != path:
            problems.append(f"case {case} has 2 candidates: {first} and {path}. Keep one.")
    labels, doubled = match(images, masks)
    problems += doubled or [f"{path} has no scan in imagesTr." for path in masks if path not in labels.values()]

    cases = []
    for case, paths in images.items():
        if case not in labels:
            problems.append(f"case {case} has no mask in labelsTr.")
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
