"""Sequence correlation: from a stack's raw detections to one box a slice. Pure functions on boxes.

A box is (left, top, right, bottom). A detection is a box followed by its score.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

Boxes = dict[int, np.ndarray]  # by slice
SLICES_PER_DEGREE = 2
STRAY_DISTANCE = 0.5  # of the typical box's side


@dataclass(frozen=True)
class Curves:
    """A least-squares polynomial along the slice axis for each coordinate of the nine key points."""

    coefficients: np.ndarray  # (degree + 1, 18)
    first: int
    last: int

    def key_points(self, index: float) -> np.ndarray:
        """Held constant beyond the fitted slices, where a polynomial would soon turn a box inside out."""
        position = np.clip(index, self.first, self.last) - self.first
        return np.polynomial.polynomial.polyval(position, self.coefficients).reshape(9, 2)

    def box(self, index: float) -> np.ndarray:
        points = self.key_points(index)
        return np.concatenate([points.min(axis=0), points.max(axis=0)])


@dataclass(frozen=True)
class Track:
    boxes: Boxes
    filled: tuple[int, ...] = ()
    curves: Curves | None = None


def confident(detections: Sequence[np.ndarray], threshold: float) -> dict[int, np.ndarray]:
    """Step 1: the detections that score over the threshold, for the slices that have any."""
    kept = {index: found[found[:, 4] > threshold] for index, found in enumerate(detections)}
    return {index: found for index, found in kept.items() if len(found)}


def best_scoring(candidates: Mapping[int, np.ndarray]) -> Boxes:
    """What the detector alone offers."""
    return {index: found[found[:, 4].argmax(), :4] for index, found in candidates.items()}


def key_points(box: np.ndarray) -> np.ndarray:
    """The four corners, the four edge midpoints and the centre, as (9, 2)."""
    xs, ys = np.linspace(box[0], box[2], 3), np.linspace(box[1], box[3], 3)
    return np.array([(x, y) for y in ys for x in xs])


def fit_curves(boxes: Boxes, degree: int) -> Curves:
    """The degree falls when there are too few slices to support it."""
    slices = np.array(sorted(boxes))
    points = np.array([key_points(boxes[index]).ravel() for index in slices])
    degree = min(degree, (len(slices) - 1) // SLICES_PER_DEGREE)
    return Curves(np.polynomial.polynomial.polyfit(slices - slices[0], points, degree), slices[0], slices[-1])


def nearest(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Equation 3: the box whose key points have the least squared distance to the curves'."""
    return min(found[:, :4], key=lambda box: float(((key_points(box) - expected) ** 2).sum()))


def without_strays(candidates: Mapping[int, np.ndarray]) -> dict[int, np.ndarray]:
    """Drops the slices whose every box lies far from the gland's axis.

    The paper trusts any slice with one box, but a lone box on the bladder or a hip would bend every curve.
    """
    found = np.concatenate(list(candidates.values()))
    centres = (found[:, :2] + found[:, 2:4]) / 2
    slices = np.repeat(list(candidates), [len(boxes) for boxes in candidates.values()])
    sides = (found[:, 2:4] - found[:, :2]).max(axis=1)
    near = np.linalg.norm(centres[:, None] - centres, axis=2) <= STRAY_DISTANCE * np.percentile(sides, 75)
    support = [(len(set(slices[row])), found[row, 4].sum()) for row in near]
    axis = np.median(centres[near[support.index(max(support))]], axis=0)
    on_axis = np.linalg.norm(centres - axis, axis=1) <= STRAY_DISTANCE * np.percentile(sides, 75)
    return {int(index): candidates[index] for index in np.unique(slices[on_axis])}


def main_run(candidates: Mapping[int, np.ndarray], max_gap: int) -> dict[int, np.ndarray]:
    """The run with the most detected slices, where a run bridges up to `max_gap` empty ones."""
    slices = np.array(sorted(candidates))
    runs = np.split(slices, np.flatnonzero(np.diff(slices) > max_gap + 1) + 1)
    return {int(index): candidates[index] for index in max(runs, key=len)}


def correlate(candidates: Mapping[int, np.ndarray], depth: int, degree: int, max_gap: int, beyond: int) -> Track:
    """Steps 2 and 3, for a stack of `depth` slices. `beyond` slices are added past each end of the run."""
    if not candidates:
        return Track({})
    run = main_run(without_strays(candidates), max_gap)
    boxes = {index: found[0, :4] for index, found in run.items() if len(found) == 1}
    if not boxes:
        surest = max(run, key=lambda index: run[index][:, 4].max())
        boxes = best_scoring({surest: run[surest]})
    curves = fit_curves(boxes, degree)
    while undecided := sorted(run.keys() - boxes.keys()):
        # Nearest to a settled slice first, where the curves are most to be trusted.
        index = min(undecided, key=lambda other: min(abs(other - settled) for settled in boxes))
        boxes[index] = nearest(run[index], curves.key_points(index))
        curves = fit_curves(boxes, degree)
    span = range(max(min(run) - beyond, 0), min(max(run) + beyond + 1, depth))
    filled = tuple(index for index in span if index not in boxes)
    return Track({index: boxes[index] if index in boxes else curves.box(index) for index in span}, filled, curves)
