"""Reading a mask, and noticing when its zones look swapped."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchkit.common.errors import InputError, some
from benchkit.data.formats.io import read_volume
from benchkit.data.labels import ZONES, LabelMap
from benchkit.data.volume import Volume, bounding_box

NEAR_INTEGER = 0.02


def read_mask(path: Path) -> tuple[Volume, tuple[int, ...]]:
    """A uint8 mask with the file's own numbering, and its non-zero values."""
    volume = read_volume(path)
    if len(volume.array) != 1:
        raise InputError(f"{path} has {len(volume.array)} channels. Save one label map, not probabilities.")
    array = volume.array[0]
    box = bounding_box(array)
    if box is None:
        return volume.with_array(np.zeros(array.shape, np.uint8)), ()
    inside = array[box]
    if array.dtype != np.uint8:
        rounded = np.rint(inside)
        if not ((np.abs(inside - rounded) <= NEAR_INTEGER) & (rounded >= 0) & (rounded <= 255)).all():
            values = some(f"{value:.3g}" for value in np.unique(np.round(inside, 2)))
            raise InputError(
                f"{path} holds the values {values}, which are not labels from 0 to 255. "
                "If it is a probability map, threshold it first."
            )
        inside = rounded.astype(np.uint8)
        array = np.zeros(array.shape, np.uint8)
        array[box] = inside
    present = [value for value in range(1, int(inside.max()) + 1) if (inside == value).any()]
    return volume.with_array(array), tuple(present)


def pz_in_front(labels: np.ndarray) -> bool | None:
    """Whether class 1's centre lies anterior to class 2's; None unless both are present."""
    inside = labels[bounding_box(labels) or np.s_[:0]]
    rows = [(inside == value).sum(axis=(0, 2)) for value in (1, 2)]
    if not all(counts.any() for counts in rows):
        return None
    first, second = (np.average(np.arange(len(counts)), weights=counts) for counts in rows)
    return bool(first < second - 0.5)


def swap_problems(in_front: Sequence[bool | None], labels: LabelMap, option: str = "--labels") -> list[str]:
    judged = [verdict for verdict in in_front if verdict is not None]
    if labels.classes != ZONES or 2 * sum(judged) <= len(judged):
        return []
    swapped = LabelMap(ZONES, labels.values[::-1], labels.background)
    return [
        f"the labels look swapped: PZ lies in front of TZ in {sum(judged)} of {len(judged)} masks. "
        f"Try {option} {swapped}, and check that the headers give the true orientation."
    ]
