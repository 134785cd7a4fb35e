"""How well the boxes found the gland, before and after sequence correlation."""

from collections.abc import Mapping

import numpy as np

from benchkit import Details
from benchkit.cdanet.roi import reference_boxes, whole_pixels
from benchkit.cdanet.sequence import Boxes

COVERAGE = 0.95


def boxes_from(saved: Mapping[str, list[float]]) -> Boxes:
    return {int(index): np.array(box) for index, box in saved.items()}


def box_iou(first: np.ndarray, second: np.ndarray) -> float:
    shared = np.prod(np.maximum(np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2]), 0))
    return float(shared / (np.prod(first[2:] - first[:2]) + np.prod(second[2:] - second[:2]) - shared))


def localisation_figures(details: Details, labels: np.ndarray) -> dict[str, float]:
    """Success is judged on the box that the segmenter is given, and IoU on that box without its margin."""
    figures = {name: float(details[name]) for name in ("multi_box_slices", "filled_slices", "fallback")}
    truth = reference_boxes(labels)
    if not truth:
        return figures
    figures["gland_slices"] = len(truth)
    for moment in ("before", "after"):
        boxes = boxes_from(details[moment])
        found = truth.keys() & boxes.keys()
        held = [
            np.count_nonzero(labels[index][whole_pixels(boxes[index] + details["margin"], labels.shape)])
            >= COVERAGE * np.count_nonzero(labels[index])
            for index in found
        ]
        figures[f"localised_{moment}"] = float(sum(held) / len(truth))
        figures[f"box_iou_{moment}"] = sum(box_iou(boxes[index], truth[index]) for index in found) / len(truth)
    return figures
