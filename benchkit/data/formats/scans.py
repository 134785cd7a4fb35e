"""Naming the unlabelled scans in the files and folders that a user gives."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from benchkit.common.errors import InputError, some
from benchkit.common.progress import say
from benchkit.data.formats import dicom
from benchkit.data.formats.io import extension, stem
from benchkit.data.formats.pairing import folded, volumes_in

Sources = list[tuple[Path, int]]


def list_scans(images: Sequence[Path], channels: int) -> dict[str, Sources]:
    named = [item for image in dict.fromkeys(images) for item in _expand(image)]
    scans: list[tuple[str, Sources]] = []
    stems = {name for name, _ in named}
    for name, path in named:
        if name.endswith("_0000"):  # nnU-Net's file for each channel
            siblings = [path.with_name(f"{name[:-4]}{n:04}{path.name[len(name) :]}") for n in range(channels)]
            scans.append((name[:-5], [(sibling, 0) for sibling in siblings]))
        elif re.search(r"_\d{4}$", name) and f"{name[:-4]}0000" in stems:
            if int(name[-4:]) >= channels:
                say(f"{path.name} is taken as an unused channel of {name[:-5]}. If it is a scan, give it alone.")
        else:
            scans.append((name, [(path, channel) for channel in range(channels)]))
    if doubled := [name for name, count in Counter(folded(name) for name, _ in scans).items() if count > 1]:
        raise InputError(f"Several scans are called {some(doubled)}, and their masks would collide. Rename them.")
    return dict(scans)


def _expand(image: Path) -> list[tuple[str, Path]]:
    """A file, a DICOM series, or a folder of either, with a name for each scan."""
    if not image.is_dir():
        return [(stem(image), image)]
    series = sorted({path.parent for path in dicom.dicom_files(image)})
    found = [(_series_name(folder), folder) for folder in series]
    if image not in series:
        found += [(stem(path), path) for path in volumes_in(image) if extension(path)]
    if not found:
        raise InputError(f"{image} holds no scans.")
    return found


def _series_name(folder: Path) -> str:
    """Download tools name a series' folder by its number or UID, which says nothing to a reader."""
    name = folder.resolve().name
    return (dicom.patient_id(folder) or name) if re.match(r"\d+\.\d+", name) else name
