"""Putting a mask on the grid of its scan or reference."""

import itertools
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from benchkit.common.errors import InputError, unknown
from benchkit.data.formats.itk import geometry_of, to_itk
from benchkit.data.volume import Volume

ALIGNMENTS = ("voxel", "world")
SAME_GRID_VOXELS = 0.51  # half a voxel, and room for rounding


def check_alignment(align: str | None) -> None:
    if align is not None and align not in ALIGNMENTS:
        raise unknown("alignment", align, ALIGNMENTS)


def on_grid(mask: Volume, grid: Volume, path: Path, align: str | None) -> tuple[Volume, bool]:
    """The mask on `grid`, and whether that took resampling. `path` names the mask in messages."""
    if mask.shape == grid.shape and _corner_shift(mask, grid) <= SAME_GRID_VOXELS:
        return grid.with_array(mask.array), False
    array, _ = mask.stored()
    grid_array, grid_affine = grid.stored()
    if align == "voxel" and array.shape == grid_array.shape[-3:]:
        return Volume.from_stored(array, grid_affine), False
    if align != "world" and (sorted(mask.shape) == sorted(grid.shape) or _header_is_lost(mask, grid)):
        raise InputError(
            f"{path} has a header that is displaced or lost, so it is unclear where the mask lies. "
            "Pass --align voxel to match arrays of one shape index by index, or --align world to trust "
            "the header and resample."
        )
    if not _overlaps(mask, grid):
        raise InputError(f"{path} does not overlap its reference in patient space. Is it the right file?")
    origin, spacing, direction = geometry_of(grid_affine)
    size = grid_array.shape[-3:][::-1]
    moved = sitk.Resample(to_itk(mask), size, sitk.Transform(), sitk.sitkNearestNeighbor, origin, spacing, direction)
    return Volume.from_stored(sitk.GetArrayFromImage(moved), grid_affine), True


def _corners(volume: Volume) -> np.ndarray:
    ends = [(0, size - 1) for size in volume.shape[::-1]]
    return np.array(list(itertools.product(*ends, [1]))).T


def _corners_in(mask: Volume, grid: Volume) -> np.ndarray:
    """The mask's corner voxels as (x, y, z) indices of the grid."""
    return np.linalg.solve(grid.affine, mask.affine @ _corners(mask))[:3]


def _corner_shift(mask: Volume, grid: Volume) -> float:
    return float(np.abs(_corners_in(mask, grid) - _corners(mask)[:3]).max())


def _overlaps(mask: Volume, grid: Volume) -> bool:
    corners = _corners_in(mask, grid)
    last = np.array(grid.shape[::-1]) - 1
    return bool((corners.max(axis=1) >= -0.5).all() and (corners.min(axis=1) <= last + 0.5).all())


def _header_is_lost(mask: Volume, grid: Volume) -> bool:
    """A writer's default header, unless it is a true 1 mm copy, which spans what the grid spans."""
    is_default = np.allclose(np.abs(mask.stored()[1]), np.eye(4))
    extent = np.multiply(grid.shape, grid.spacing)
    return is_default and not np.allclose(grid.spacing, 1) and not np.allclose(mask.shape, extent, rtol=0.1)
