"""PROMISE12: `CaseNN.mhd` beside `CaseNN_segmentation.mhd`, flat or in parts."""

import re
from pathlib import Path

from benchkit.common.errors import InputError
from benchkit.common.files import walk
from benchkit.data.dataset import CaseFiles, Listing
from benchkit.data.formats.io import extension, stem
from benchkit.data.labels import LabelMap

CENTRES = {
    "BIDMC": (0, *range(2, 13)),
    "UCL": (1, *range(26, 38)),
    "RUNMC": tuple(range(13, 26)),
    "HK": tuple(range(38, 50)),
}


def read(roots: list[Path], training: bool = True) -> Listing:
    """The test set restarts its numbers at 00, so the centres hold for the training set alone."""
    images: dict[int, Path] = {}
    labels: dict[int, Path] = {}
    problems = []
    for root, path in ((top, found) for top in roots for found in walk(top)):
        if training and "test" in str(path.relative_to(root)).lower():
            continue
        if extension(path) and (name := re.fullmatch(r"case(\d+)(_segmentation)?", stem(path), re.I)):
            first = (labels if name[2] else images).setdefault(int(name[1]), path)
            if first != path:
                problems.append(f"{first} and {path} claim the same case. Keep one.")
    if images and not labels:
        raise InputError(f"{roots[0]} has scans but no masks, so nothing can be scored. Use `benchkit predict`.")
    problems += [f"{images[n]} has no _segmentation file." for n in sorted(images.keys() - labels.keys())]
    problems += [f"{labels[n]} has no scan." for n in sorted(labels.keys() - images.keys())]
    centre_of = {number: centre for centre, numbers in CENTRES.items() for number in numbers if training}
    cases = [
        CaseFiles(f"Case{n:02}", [(images[n], 0)], labels[n], site=centre_of.get(n, ""))
        for n in sorted(images.keys() & labels.keys())
    ]
    notes = ["Centres are inferred from the scans and are not official."] if training else []
    return Listing(cases, LabelMap.parse("gland=1"), problems=problems, notes=notes)
