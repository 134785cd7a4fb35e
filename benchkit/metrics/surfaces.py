"""Distances between the surfaces of two masks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

# With surface in this share of the voxels, as in a noisy mask, a distance transform beats a k-d tree.
CROWDED = 0.25


class SurfaceDistances(NamedTuple):
    """For each surface voxel of one mask, in slice order: its slice, and millimetres to the other's."""

    slices: np.ndarray
    millimetres: np.ndarray

    def between(self, start: int, stop: int) -> np.ndarray:
        first, last = np.searchsorted(self.slices, (start, stop))
        return self.millimetres[first:last]


def surface(mask: np.ndarray) -> np.ndarray:
    """Voxels with background, or the array's edge, among their six neighbours."""
    inner = mask[:-2, 1:-1, 1:-1] & mask[2:, 1:-1, 1:-1]
    inner &= mask[1:-1, :-2, 1:-1]
    inner &= mask[1:-1, 2:, 1:-1]
    inner &= mask[1:-1, 1:-1, :-2]
    inner &= mask[1:-1, 1:-1, 2:]
    outer = mask.copy()
    outer[1:-1, 1:-1, 1:-1] &= ~inner
    return outer


def surface_distances(
    first: np.ndarray, second: np.ndarray, spacing: Sequence[float]
) -> tuple[SurfaceDistances, SurfaceDistances]:
    """From each of two non-empty masks to the other."""
    surfaces = surface(first), surface(second)
    return _directed(*surfaces, spacing), _directed(*surfaces[::-1], spacing)


def _directed(source: np.ndarray, target: np.ndarray, spacing: Sequence[float]) -> SurfaceDistances:
    voxels = np.flatnonzero(source)
    apart = np.flatnonzero(~target.ravel()[voxels])  # shared surface voxels are at distance zero
    millimetres = np.zeros(len(voxels))
    if apart.size:
        queries = _millimetres(voxels[apart], source.shape, spacing)
        if apart.size + np.count_nonzero(target) > CROWDED * target.size:
            nearest = ndimage.distance_transform_edt(~target, spacing, return_distances=False, return_indices=True)
            millimetres[apart] = np.linalg.norm(nearest.reshape(3, -1)[:, voxels[apart]].T * spacing - queries, axis=1)
        else:
            points = _millimetres(np.flatnonzero(target), target.shape, spacing)
            tree = cKDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)
            millimetres[apart] = tree.query(queries)[0]
    return SurfaceDistances(voxels // source[0].size, millimetres)


def _millimetres(voxels: np.ndarray, shape: tuple[int, ...], spacing: Sequence[float]) -> np.ndarray:
    return np.column_stack(np.unravel_index(voxels, shape)) * spacing
