"""Masks from another tool, whose numbering is known only once the whole folder has been seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchkit.common.errors import InputError
from benchkit.data.formats.align import on_grid
from benchkit.data.formats.masks import Mask, read_mask
from benchkit.data.labels import GLAND, NAMED_ZONES, ZONES, LabelMap, is_binary
from benchkit.data.plausibility import is_inverted, pz_ahead_mm, swap_problems
from benchkit.data.volume import Volume
from benchkit.metrics.suite import shared_classes

OPTION = "--pred-labels"
EITHER_ZONE = LabelMap.infer([(1, 2)])


@dataclass(frozen=True)
class MaskFacts:
    path: Path
    values: tuple[int, ...]
    pz_ahead_mm: float | None
    named_zones: bool
    resampled: bool = False
    doubts: tuple[str, ...] = ()


def numbered(mask: Volume, values: Sequence[int], labels: LabelMap | None) -> np.ndarray:
    """By class, as far as one file shows it. `settle` refuses the files that this has had to guess at."""
    labels = labels or EITHER_ZONE
    if not labels.covers(values):
        return (mask.array > 0).astype(np.uint8)
    unchanged = all(labels.values[value - 1 : value] == ((value,),) for value in values)
    return mask.array if unchanged else labels.apply(mask.array)


def read_prediction(
    path: Path, reference: Volume, labels: LabelMap | None, align: str | None
) -> tuple[np.ndarray, MaskFacts]:
    """On the grid of a reference that is its scan's."""
    mask = read_mask(path, labels, lambda: reference)
    placed, resampled = on_grid(mask.volume, reference, path, align)
    return described(mask._replace(volume=placed), path, labels, resampled)


def described(mask: Mask, path: Path, labels: LabelMap | None, resampled: bool) -> tuple[np.ndarray, MaskFacts]:
    """A mask numbered by class, and what is known of it."""
    array = numbered(mask.volume, mask.values, labels)
    zoned = mask.named_zones or (labels is not None and labels.classes == ZONES)
    ahead = pz_ahead_mm(mask.volume.with_array(array)) if zoned else None
    doubts = (*mask.volume.remarks, *(["it looks inverted"] if is_inverted(array) else []))
    return array, MaskFacts(path, mask.values, ahead, mask.named_zones, resampled, doubts)


def are_named(masks: Sequence[MaskFacts]) -> bool:
    """Whether the files themselves say which zone is which."""
    filled = [mask for mask in masks if mask.values]
    return bool(filled) and all(mask.named_zones for mask in filled)


def problems_with(masks: Sequence[MaskFacts], labels: LabelMap, option: str) -> list[str]:
    problems = swap_problems([mask.pz_ahead_mm for mask in masks], labels, option)
    for mask in masks:
        try:
            labels.check(mask.values, mask.path, option)
        except InputError as error:
            problems.append(str(error))
    return problems


def settle(
    predictions: Sequence[MaskFacts], declared: LabelMap | None, reference: LabelMap, assumed: LabelMap | None
) -> tuple[tuple[str, ...], list[str]]:
    """The classes that can be scored, and what is wrong with the predictions' values.

    Undeclared predictions have the `assumed` numbering, unless all are binary: then they are glands.
    """
    filled = [mask.values for mask in predictions if mask.values]
    if declared is None and are_named(predictions):
        declared = assumed or NAMED_ZONES
    if declared is None and filled and all(map(is_binary, filled)):
        erased = {value for values in filled for value in values} & set(assumed.background if assumed else ())
        return GLAND, [f"the predictions hold only {n}, which is background. Pass {OPTION} gland={n}." for n in erased]
    labels = declared or assumed or (reference if reference.classes == GLAND else EITHER_ZONE)
    if declared is None and labels.classes == GLAND and not all(map(labels.covers, filled)):
        labels = EITHER_ZONE
    return shared_classes(labels.classes, reference.classes), problems_with(predictions, labels, OPTION)
