"""Naming the unlabelled scans in the files and folders that a user gives."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from benchkit.common.errors import InputError, some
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
