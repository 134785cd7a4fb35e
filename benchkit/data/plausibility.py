"""Whether a mask can be a prostate's. What cannot be true is refused, and what may be is said."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchkit.common.errors import InputError
from benchkit.data.labels import ZONES, LabelMap
from benchkit.data.volume import Volume, bounding_box

USUAL_ML = (5, 400)
IMPOSSIBLE_ML = 3000
STRAY_MM = 5.0
SWAPPED_MM = 3.0
NO_GEOMETRY = "it has 1 mm voxels at the origin, as a file saved without a header has, so its sizes may be wrong"


def doubts(labels: Volume, path: Path) -> list[str]:
    """Of a reference, numbered by class. None names the case, so that a board can repeat it."""
    found = [NO_GEOMETRY] if labels.has_default_header else []
    if not (box := bounding_box(labels.array)):
        return found
    inside = labels.array[box] > 0
    millilitres = np.count_nonzero(inside) * labels.voxel_ml
    if is_inverted(labels.array):
        raise InputError(f"{path} looks inverted: it is labelled all around, and empty within.")
    if millilitres > IMPOSSIBLE_ML:
        raise InputError(f"{path} has a gland of {millilitres:,.0f} ml. Is its spacing right, and is it a prostate?")
    if not USUAL_ML[0] <= millilitres <= USUAL_ML[1]:
        found.append(f"the gland is outside the usual {USUAL_ML[0]} to {USUAL_ML[1]} ml: {millilitres:.3g} ml")
    if any(_gaps(inside, labels.spacing)):
        found.append("the reference has a stray island or an empty slice, which can move its base and apex")
    return found


def is_inverted(labels: np.ndarray) -> bool:
    """A gland never fills the image's sides. A box drawn to the edges does, but has nothing empty within."""
    if not labels[:, [0, -1]][:, :, [0, -1]].all():
        return False
    sides = np.concatenate([labels[:, [0, -1]].ravel(), labels[:, :, [0, -1]].ravel()])
    return bool(sides.all() and min(labels.shape[1:]) > 8 and not labels.all())


def _gaps(inside: np.ndarray, spacing: Sequence[float]) -> Iterator[bool]:
    """From its shadow on each axis, which costs far less than finding its parts."""
    plane = np.asarray(inside.any(axis=0))
    yield not inside.any(axis=(1, 2)).all()
    for shadow, step in zip((plane.any(axis=1), plane.any(axis=0)), spacing[1:], strict=True):
        yield bool((np.diff(np.flatnonzero(shadow)).max(initial=1) - 1) * step >= STRAY_MM)


def pz_ahead_mm(labels: Volume) -> float | None:
    """How far class 1's centre lies in front of class 2's; None unless both are present."""
    inside = labels.array[bounding_box(labels.array) or np.s_[:0]]
    rows = [(inside == value).sum(axis=(0, 2)) for value in (1, 2)]
    if not all(counts.any() for counts in rows):
        return None
    first, second = (np.average(np.arange(len(counts)), weights=counts) for counts in rows)
    return float(second - first) * labels.spacing[1]


def swap_problems(ahead_mm: Sequence[float | None], labels: LabelMap, option: str = "--labels") -> list[str]:
    """Where most masks have their zones the wrong way round, it is the label map that is wrong."""
    judged = [ahead > 0.5 for ahead in ahead_mm if ahead is not None]
    if labels.classes != ZONES or 2 * sum(judged) <= len(judged):
        return []
    swapped = LabelMap(ZONES, labels.values[::-1], labels.background)
    return [
        f"the labels look swapped: PZ lies in front of TZ in {sum(judged)} of {len(judged)} masks. "
        f"Try {option} {swapped}, and check that the headers give the true orientation."
    ]


def zone_doubts(values: Sequence[int], ahead_mm: float | None, labels: LabelMap, path: Path) -> list[str]:
    """Of one reference among others, once their label map is known. A large gland may have no PZ left to draw."""
    if labels.classes != ZONES:
        return []
    if ahead_mm is not None and ahead_mm > SWAPPED_MM:
        raise InputError(f"{path} has its PZ {ahead_mm:.0f} mm in front of its TZ. Are its zones swapped?")
    pz, tz = (set(own) & set(values) for own in labels.values)
    if (pz and not tz) or (tz == {1} and not pz):
        return ["it has only one zone, as a mask of the whole gland would have"]
    return []


def check_ignored(mask: Volume, labels: LabelMap, path: Path) -> None:
    """Voxels that nobody labelled count as background, which is true only away from the gland."""
    ignored = np.isin(mask.array, labels.ignored)
    if ignored.any():
        box = bounding_box(labels.apply(mask.array))
        if box is None or ignored[tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in box)].any():
            raise InputError(f"{path} has its ignore label at the gland, so it is only partly drawn. Leave it out.")
