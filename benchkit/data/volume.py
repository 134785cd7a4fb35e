"""Voxels with their geometry, always held in one orientation."""

import hashlib
import itertools
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Volume:
    """An array whose last three axes run to the head, the back and the patient's left: (z, y, x).

    A scan has a leading channel axis; a label map has none. Files are brought to this orientation by
    swapping and flipping axes, never by interpolation, so an oblique scan stays oblique.

    Args:
        array: The voxels.
        affine: 4×4, from an (x, y, z) index to LPS millimetres.
        stored_axes: The file's axis behind each of x, y and z.
        stored_flips: Whether each was flipped.
        header: `certain` where the format places each frame itself, and `disputed` where programs read it differently.
        remarks: What the reader chose or repaired. Whatever follows a colon is not published.
    """

    array: np.ndarray
    affine: np.ndarray
    stored_axes: tuple[int, ...] = (0, 1, 2)
    stored_flips: tuple[bool, ...] = (False, False, False)
    header: Literal["plain", "certain", "disputed"] = "plain"
    remarks: tuple[str, ...] = ()

    @classmethod
    def from_stored(cls, array: np.ndarray, affine: np.ndarray) -> Self:
        # From a file's own layout: `array[..., k, j, i]`, and the affine of (i, j, k).
        cosines = np.abs(affine[:3, :3]) / np.linalg.norm(affine[:3, :3], axis=0)
        axes = max(itertools.permutations(range(3)), key=lambda order: cosines[range(3), order].sum())
        flips = tuple(bool(affine[world, axis] < 0) for world, axis in enumerate(axes))
        array = np.moveaxis(array, [-1 - axis for axis in axes], [-1, -2, -3])
        return cls(*_flipped(array, affine[:, [*axes, 3]], flips), axes, flips)

    def stored(self) -> tuple[np.ndarray, np.ndarray]:
        """The array and affine in the layout of the file that this volume came from."""
        array, affine = _flipped(self.array, self.affine, self.stored_flips)
        array = np.moveaxis(array, [-1, -2, -3], [-1 - axis for axis in self.stored_axes])
        return array, affine[:, [*np.argsort(self.stored_axes), 3]]

    @property
    def shape(self) -> tuple[int, ...]:
        """(z, y, x)."""
        return self.array.shape[-3:]

    @property
    def spacing(self) -> tuple[float, ...]:
        """Millimetres between voxels, in the array's (z, y, x) order."""
        return tuple(np.linalg.norm(self.affine[:3, :3], axis=0)[::-1].tolist())

    @property
    def voxel_ml(self) -> float:
        return float(np.prod(self.spacing)) / 1000

    @property
    def has_default_header(self) -> bool:
        return np.allclose(np.abs(self.stored()[1]), np.eye(4))

    def shares_grid(self, other: "Volume") -> bool:
        return self.shape == other.shape and np.allclose(self.affine, other.affine, atol=0.1)

    def with_array(self, array: np.ndarray) -> Self:
        """Other values on the same grid.

        Args:
            array: Its last three axes must be this grid's.
        """
        if array.shape[-3:] != self.shape:
            raise ValueError(f"expected an array on the scan's grid {self.shape}, got {array.shape}")
        return replace(self, array=array)

    def digest(self) -> str:
        """Of values and spacing, so that a change of format, orientation or origin keeps it."""
        content = hashlib.sha256(np.ascontiguousarray(self.array).data)
        # Rounded twice: real spacings such as 0.28125 are ties, which noise in the last bit would decide.
        content.update(repr((self.array.shape, [round(round(step, 6), 4) for step in self.spacing])).encode())
        return content.hexdigest()[:16]


def _flipped(array: np.ndarray, affine: np.ndarray, flips: tuple[bool, ...]) -> tuple[np.ndarray, np.ndarray]:
    affine = affine.copy()
    for axis in np.flatnonzero(flips).tolist():
        affine[:, 3] += affine[:, axis] * (array.shape[-1 - axis] - 1)
        affine[:, axis] *= -1
        array = np.flip(array, -1 - axis)
    return array, affine


def bounding_box(mask: np.ndarray) -> tuple[slice, ...] | None:
    """The tightest box around the non-zero voxels of a 3D array, or None when there are none."""
    mask = mask if mask.dtype.kind in "ub" else mask != 0  # `max` is much faster than `any` on bytes
    slices = np.flatnonzero(mask.max(axis=(1, 2)))
    if not slices.size:
        return None
    plane = mask[slices[0] : slices[-1] + 1].max(axis=0)
    spans = (slices, np.flatnonzero(plane.any(axis=1)), np.flatnonzero(plane.any(axis=0)))
    return tuple(slice(int(span[0]), int(span[-1]) + 1) for span in spans)
