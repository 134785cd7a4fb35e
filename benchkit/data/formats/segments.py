"""Masks that come as named segments, which may overlap, and how they become one label map."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchkit.common.errors import InputError, some
from benchkit.data.labels import GLAND, ZONES, LabelMap, structure_named

CODES = {
    "gland": ("41216001", "Prostate"),
    "pz": ("279706003", "Peripheral zone of the prostate"),
    "tz": ("399384005", "Transition zone of the prostate"),
}  # SNOMED CT
OTHER_NAMES = {
    **dict.fromkeys(("cz", "centralzone", "afs", "afms", "anteriorfibromuscularstroma"), "tz"),  # the central gland
    **dict.fromkeys(("wholeprostate", "prostata", "prostatewhole"), "gland"),
}
GLAND_AMONG_ZONES = 255  # no zone's value, so it cannot pass for one
UNZONED_SHARE = 0.05


class Segment(NamedTuple):
    number: int
    name: str
    mask: np.ndarray
    code: str = ""  # SNOMED CT

    @property
    def by_name(self) -> str | None:
        plain = "".join(filter(str.isalnum, self.name.lower()))
        short = plain.removesuffix("oftheprostate").removesuffix("ofprostate").removeprefix("prostate") or plain
        return structure_named(plain) or OTHER_NAMES.get(plain) or structure_named(short) or OTHER_NAMES.get(short)

    @property
    def structure(self) -> str | None:
        found = self.by_name or next((name for name, (code, _) in CODES.items() if code == self.code), None)
        return found if found in CODES else None

    def __str__(self) -> str:
        return f"{self.number} ('{self.name}')"


class Flattened(NamedTuple):
    array: np.ndarray
    named_zones: bool = False
    remarks: tuple[str, ...] = ()


def flatten(segments: Sequence[Segment], shape: tuple[int, ...], labels: LabelMap | None, path: Path) -> Flattened:
    """In the numbering of `labels`, or with 1 for the gland or PZ and 2 for TZ. Other organs are left out."""
    segments = [segment for segment in segments if segment.by_name != "background" and segment.number]
    if not any(segment.structure for segment in segments):
        return Flattened(_by_number(segments, shape, labels, path))
    parts = {zone: [segment for segment in segments if segment.structure == zone] for zone in ZONES}
    gland = _the_gland(segments, labels, path)
    wants_zones = labels is None or labels.classes != GLAND
    if gland is None and labels and wants_zones:
        for zone, numbers in zip(ZONES, labels.values, strict=True):
            parts[zone] = parts[zone] or [s for s in segments if not s.structure and s.number in numbers]
    pz, tz = (_union(parts[zone], shape) for zone in ZONES)
    if not wants_zones or not any(parts.values()):
        value = 1 if labels is None else GLAND_AMONG_ZONES if wants_zones else labels.values[0][0]
        return Flattened((gland.mask if gland else pz | tz) * np.uint8(value))
    if (pz & tz).any():
        raise _overlap(path, [*parts["pz"], *parts["tz"]])
    remarks = []
    if gland:
        rest = gland.mask & ~pz & ~tz
        if not all(parts.values()):
            pz, tz = (mask if parts[zone] else rest for zone, mask in zip(ZONES, (pz, tz), strict=True))
        elif rest.sum() > UNZONED_SHARE * gland.mask.sum():
            remarks.append("part of the prostate segment is in neither zone, and is left out of the gland")
    first, second = (values[0] for values in labels.values) if labels else (1, 2)
    return Flattened(pz * np.uint8(first) + tz * np.uint8(second), named_zones=True, remarks=tuple(remarks))


def _the_gland(segments: Sequence[Segment], labels: LabelMap | None, path: Path) -> Segment | None:
    glands = [segment for segment in segments if segment.structure == "gland"]
    if len(glands) > 1:
        asked = [one for one in glands if labels and labels.classes == GLAND and one.number in labels.values[0]]
        glands = asked or [one for one in glands if one.by_name] or glands
    if len(glands) > 1:
        raise InputError(f"{path} has several prostates: segments {some(glands)}. Choose one with --labels gland=N.")
    return glands[0] if glands else None


def _by_number(segments: Sequence[Segment], shape: tuple[int, ...], labels: LabelMap | None, path: Path) -> np.ndarray:
    array = np.zeros(shape, np.uint8)
    if labels is None and len(segments) > 2:
        raise InputError(f"{path} has the segments {some(segments)}. Say which to use with --labels, as in gland=1.")
    numbers = labels.values if labels else [(segment.number,) for segment in segments]
    groups = [[segment for segment in segments if segment.number in own] for own in numbers]
    if segments and not any(groups):
        raise InputError(f"{path} has the segments {some(segments)}, and the labels {labels} name none of them.")
    for group in groups:
        if array[_union(group, shape)].any():
            raise _overlap(path, [segment for chosen in groups for segment in chosen])
        for segment in group:
            array[segment.mask] = 1 if labels is None and len(segments) == 1 else min(segment.number, 255)
    return array


def _union(segments: Sequence[Segment], shape: tuple[int, ...]) -> np.ndarray:
    union = np.zeros(shape, bool)
    for segment in segments:
        union |= segment.mask
    return union


def _overlap(path: Path, segments: Sequence[Segment]) -> InputError:
    return InputError(f"{path}: the segments {some(segments)} overlap, so they cannot be different zones.")
