"""Every metric, for every structure and region, of one case."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from benchkit.data.labels import GLAND
from benchkit.data.volume import bounding_box
from benchkit.metrics.surfaces import surface_distances

NSD_TOLERANCE_MM = 2.0
ROUNDING_MM = 1e-6  # a spacing saved as float32 must not move a voxel across the tolerance
OVERLAP_METRICS = ("dsc", "rvd", "arvd", "sa", "sensitivity", "ppv", "or", "ur")
DISTANCE_METRICS = ("hd95", "hd95_pooled", "assd")
METRICS = (*OVERLAP_METRICS, *DISTANCE_METRICS, "nsd", "volume_ml")


class Score(NamedTuple):
    """One structure in one region. `values` lacks the metrics that `status` leaves undefined."""

    structure: str
    region: str
    status: str
    values: dict[str, float]


def shared_classes(predicted: Sequence[str], reference: Sequence[str]) -> tuple[str, ...]:
    """Zones are compared only where both sides have the same ones; otherwise only their union is."""
    return tuple(reference) if tuple(predicted) == tuple(reference) else GLAND


def structures_of(classes: Sequence[str]) -> tuple[str, ...]:
    """What is scored: the gland, and its zones if it has any."""
    return tuple(dict.fromkeys((*GLAND, *classes)))


def score_case(
    prediction: np.ndarray, reference: np.ndarray, spacing: Sequence[float], classes: Sequence[str] = GLAND
) -> list[Score]:
    """Score two label maps on one grid: (z, y, x) with z toward the head, class i valued i + 1."""
    if prediction.shape != reference.shape:
        raise ValueError(f"masks of shapes {prediction.shape} and {reference.shape} cannot be compared")
    diagonal = math.hypot(*np.multiply(reference.shape, spacing))
    prediction, reference = _cropped(prediction, reference)
    regions = _regions(reference)
    masks = {"gland": (prediction > 0, reference > 0)}
    if tuple(classes) != GLAND:
        masks |= {name: (prediction == value, reference == value) for value, name in enumerate(classes, 1)}
    return [
        score
        for structure, pair in masks.items()
        for score in _score_structure(structure, *pair, regions, spacing, diagonal)
    ]


def _cropped(*masks: np.ndarray) -> list[np.ndarray]:
    """To the joint box. Its edge counts as background, just as what lies beyond it is."""
    boxes = [box for mask in masks if (box := bounding_box(mask))] or [(slice(0, 1),) * 3]
    joint = tuple(
        slice(min(span.start for span in spans), max(span.stop for span in spans)) for spans in zip(*boxes, strict=True)
    )
    return [np.ascontiguousarray(mask[joint]) for mask in masks]


def _regions(reference: np.ndarray) -> dict[str, tuple[int, int]]:
    regions = {"whole": (0, len(reference))}
    occupied = np.flatnonzero(reference.any(axis=(1, 2)))
    if occupied.size and (third := int(occupied[-1] - occupied[0] + 1) // 3):
        low, high = int(occupied[0]) + third, int(occupied[-1]) + 1 - third
        regions |= {"base": (high, len(reference)), "mid": (low, high), "apex": (0, low)}
    return regions


def _score_structure(
    structure: str,
    prediction: np.ndarray,
    reference: np.ndarray,
    regions: dict[str, tuple[int, int]],
    spacing: Sequence[float],
    diagonal: float,
) -> list[Score]:
    counts = np.array(
        [[np.count_nonzero(plane) for plane in mask] for mask in (prediction, reference, prediction & reference)]
    )
    surfaces = surface_distances(prediction, reference, spacing) if counts[:2].any(axis=1).all() else None
    scores = []
    for region, (start, stop) in regions.items():
        predicted, true, shared = counts[:, start:stop].sum(axis=1).tolist()
        volume = {"volume_ml": predicted * math.prod(spacing) / 1000}
        if not true:
            status, values = ("spurious", volume) if predicted else ("absent", {})
        else:
            status = "ok" if predicted else "missed"
            values = _overlap(predicted, true, shared) | volume
            if surfaces is None:
                values |= dict.fromkeys(DISTANCE_METRICS, diagonal)
            else:
                values |= _distances([side.between(start, stop) for side in surfaces])
            if not predicted:
                values["nsd"] = 0.0
        scores.append(Score(structure, region, status, values))
    return scores


def _overlap(predicted: int, true: int, shared: int) -> dict[str, float]:
    union = predicted + true - shared
    return {
        "dsc": 2 * shared / (predicted + true),
        "rvd": predicted / true - 1,
        "arvd": abs(predicted / true - 1),
        "sa": shared / true,
        "sensitivity": shared / true,
        "ppv": shared / predicted if predicted else 0.0,
        "or": (predicted - shared) / union,
        "ur": (true - shared) / union,
    }


def _distances(directions: list[np.ndarray]) -> dict[str, float]:
    pooled = np.concatenate(directions)
    return {
        "hd95": max(_percentile_95(direction) for direction in directions if direction.size),
        "hd95_pooled": _percentile_95(pooled),
        "assd": float(pooled.mean()),
        "nsd": int(np.count_nonzero(pooled <= NSD_TOLERANCE_MM + ROUNDING_MM)) / pooled.size,
    }


def _percentile_95(values: np.ndarray) -> float:
    """`np.percentile(values, 95)`, whose overhead would be a large share of a case's time."""
    position = 0.95 * (len(values) - 1)
    low, high = np.sort(values)[[math.floor(position), math.ceil(position)]]
    return float(low + (high - low) * (position % 1))
