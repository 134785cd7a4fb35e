"""What a predictor returns, and the post-processing that is the same for all. Needs no torch."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from benchkit.data.volume import Volume, bounding_box

Details = Mapping[str, Any]
"""The type of a method's own JSON values, which benchkit only keeps and hands back."""


class Prediction(NamedTuple):
    """A predictor's result, where it has more to say than a label map.

    Args:
        labels: The label map, on the scan's grid.
        details: JSON values for the method's `diagnose` and `draw`.
    """

    labels: np.ndarray
    details: Details


Predictor = Callable[[Volume], np.ndarray | Prediction]
"""The type of what `Method.load` returns: a function from a scan to a label map or a `Prediction`."""


def segment(predictor: Predictor, scan: Volume, classes: int, only_largest: bool | None) -> Prediction:
    output = predictor(scan)
    labels, details = output if isinstance(output, Prediction) else (output, {})
    labels = np.asarray(labels)
    if labels.shape != scan.shape:
        raise ValueError(f"the prediction has shape {labels.shape}, but the scan's grid is {scan.shape}")
    if labels.dtype.kind not in "biu" or labels.min() < 0 or labels.max() >= classes:
        raise ValueError(f"the prediction must hold whole numbers from 0 to {classes - 1}")
    labels = labels.astype(np.uint8)
    return Prediction(largest_component(labels) if only_largest else labels, details)


def largest_component(labels: np.ndarray) -> np.ndarray:
    """Of the whole gland: a zone may well come in two parts."""
    from scipy import ndimage  # slow to import, and listing models needs this module

    kept = np.zeros_like(labels)
    if box := bounding_box(labels):
        components, _ = ndimage.label(labels[box])
        kept[box] = labels[box] * (components == np.bincount(components.ravel())[1:].argmax() + 1)
    return kept
