"""Naming the unlabelled scans in the files and folders that a user gives."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchkit.common.errors import InputError, some
from benchkit.common.files import walk
from benchkit.common.progress import say
from benchkit.data.formats import dicom
from benchkit.data.formats.io import extension, read_volume, stem
from benchkit.data.formats.pairing import folded, volumes_in

Sources = list[tuple[Path, int]]
MOST_CHANNELS = 4  # T2, ADC, DWI and contrast


def list_scans(images: Sequence[Path], channels: int) -> dict[str, Sources]:
    named = [item for image in dict.fromkeys(images) for item in _expand(image)]
    numbered = defaultdict(list)
    for name, path in named:
        if path.is_file() and re.search(r"._\d{4}$", name):
            numbered[path.parent, name[:-5]].append(path)
    channel_files = {path for paths in numbered.values() if _are_channels(paths, channels) for path in paths}
    scans: list[tuple[str, Sources]] = []
    for name, path in named:
        if path not in channel_files:
            scans.append((name, [(path, channel) for channel in range(channels)]))
        elif name.endswith("_0000"):
            siblings = [path.with_name(f"{name[:-4]}{n:04}{path.name[len(name) :]}") for n in range(channels)]
            scans.append((name[:-5], [(sibling, 0) for sibling in siblings]))
        elif int(name[-4:]) >= channels:
            say(f"{path.name} is taken as an unused channel of {name[:-5]}. If it is a scan, give it alone.")
    if doubled := [name for name, count in Counter(folded(name) for name, _ in scans).items() if count > 1]:
        raise InputError(f"Several scans are called {some(doubled)}, and their masks would collide. Rename them.")
    return dict(scans)


def _are_channels(paths: Sequence[Path], channels: int) -> bool:
    """Whether files that differ only in a number are nnU-Net's channels of one scan, and not numbered scans."""
    numbers = sorted(int(stem(path)[-4:]) for path in paths)
    if numbers != list(range(len(paths))) or len(paths) > max(channels, MOST_CHANNELS):
        return False
    if len(paths) == 1:
        return True
    first, *others = map(read_volume, paths)
    return all(len(volume.array) == 1 and volume.shares_grid(first) for volume in others)


def _expand(image: Path) -> list[tuple[str, Path]]:
    """A file, a DICOM series, or a folder of either, with a name for each scan."""
    if not image.is_dir():
        return [(stem(image), image)]
    folders = sorted({path.parent for path in dicom.dicom_files(image)})
    if image in folders:
        return [(_series_name(image), image)]
    found = [*_studies(folders, image), *((stem(path), path) for path in volumes_in(image) if extension(path))]
    taken = {path for _, path in found}
    # They may as well be masks, so they are named and not searched.
    if deeper := sorted({path.parent for path in walk(image) if extension(path) and path not in taken}):
        say(f"The files in {some(deeper)} are not taken as scans. To segment them, give their own folder.")
    if not found:
        raise InputError(f"{image} holds no scans.")
    return found


def _studies(folders: list[Path], given: Path) -> Iterator[tuple[str, Path]]:
    """Of a study that has a folder for each series, only the axial T2 is a scan."""
    studies = defaultdict(list)
    for folder in folders:
        if series := dicom.series_in(folder):
            studies[series[0][0].get("StudyInstanceUID") or folder].append((folder, series))
    for parts in studies.values():
        chosen = [folder for folder, series in parts if len(parts) == 1 or any(map(dicom.is_axial_t2, series))]
        top = Path(os.path.commonpath([folder for folder, _ in parts]))
        if not chosen:
            raise InputError(f"{top} holds a study of {len(parts)} series, and no axial T2. Give the series' folder.")
        is_its_own = len(chosen) == 1 and (top != given or len(studies) == 1)
        yield from ((_series_name(top), top) if is_its_own else (_series_name(folder), folder) for folder in chosen)


def _series_name(folder: Path) -> str:
    """Download tools name a series' folder by its number or UID, which says nothing to a reader."""
    name = folder.resolve().name
    return (dicom.patient_id(folder) or name) if re.match(r"\d+\.\d+", name) else name
