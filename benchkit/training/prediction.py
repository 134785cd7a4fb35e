"""Calling a method's predictor, and the post-processing that is the same for all."""

import numpy as np
from scipy import ndimage

from benchkit.data.volume import Volume, bounding_box
from benchkit.plugins.method import Method, Prediction, Predictor, Task


def segment(method: Method, predictor: Predictor, scan: Volume, task: Task) -> Prediction:
    output = predictor(scan)
    labels, details = output if isinstance(output, Prediction) else (output, {})
    labels = np.asarray(labels)
    if labels.shape != scan.shape:
        raise ValueError(f"the prediction has shape {labels.shape}, but the scan's grid is {scan.shape}")
    if labels.dtype.kind not in "biu" or labels.min() < 0 or labels.max() >= task.classes:
        raise ValueError(f"the prediction must hold whole numbers from 0 to {task.classes - 1}")
    labels = labels.astype(np.uint8)
    return Prediction(largest_component(labels) if method.largest_component else labels, details)


def largest_component(labels: np.ndarray) -> np.ndarray:
    """Of the whole gland: a zone may well come in two parts."""
    kept = np.zeros_like(labels)
    if box := bounding_box(labels):
        components, _ = ndimage.label(labels[box])
        kept[box] = labels[box] * (components == np.bincount(components.ravel())[1:].argmax() + 1)
    return kept
