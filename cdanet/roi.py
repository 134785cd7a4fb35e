"""Cutting the region of interest out of a scan, and the exact way back.

Boxes are in the scan's pixels, with pixel i spanning i to i + 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch.nn import functional as F

from benchkit.cdanet.sequence import Boxes
from benchkit.training.preprocessing import resize


def reference_boxes(labels: np.ndarray) -> Boxes:
    """The tight box of each slice that holds gland. A single row or pixel still has an area."""
    boxes = {}
    for index in np.flatnonzero(labels.any(axis=(1, 2))):
        rows, columns = np.nonzero(labels[index])
        boxes[int(index)] = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], float)
    return boxes


def widened(boxes: Boxes, margin_mm: float, spacing: Sequence[float]) -> Boxes:
    margin = margin_mm / np.array([-spacing[2], -spacing[1], spacing[2], spacing[1]])
    return {index: box + margin for index, box in boxes.items()}


def whole_pixels(box: np.ndarray, shape: Sequence[int]) -> tuple[slice, slice]:
    """The rows and columns of the image that a box touches; always at least one of each."""
    size = np.array(shape[:0:-1])
    left, top = np.clip(np.floor(box[:2]), 0, size - 1).astype(int).tolist()
    right, bottom = np.clip(np.ceil(box[2:]), (left + 1, top + 1), size).astype(int).tolist()
    return slice(top, bottom), slice(left, right)


@dataclass(frozen=True)
class Roi:
    """One window for the whole volume, square in millimetres, and each slice's box within it."""

    shape: tuple[int, ...]  # the scan's
    slices: list[int]
    visible: np.ndarray  # (slice, y, x) on the scan's pixels
    window: tuple[int, int, int, int]  # left, top, right, bottom; may reach past the image

    @classmethod
    def around(cls, boxes: Boxes, shape: Sequence[int], spacing: Sequence[float]) -> Self:
        slices = sorted(boxes)
        visible = np.zeros((len(slices), *shape[1:]), bool)
        for plane, index in zip(visible, slices, strict=True):
            plane[whole_pixels(boxes[index], shape)] = True
        (union,) = reference_boxes(visible.max(axis=0, keepdims=True)).values()
        pixel = np.array(spacing[:0:-1])
        extent = union[2:] - union[:2]
        size = np.maximum(np.rint((extent * pixel).max() / pixel), extent)
        start = union[:2] - (size - extent) // 2
        left, top, right, bottom = np.concatenate([start, start + size]).astype(int).tolist()
        return cls(tuple(shape), slices, visible, (left, top, right, bottom))

    def crop(self, volume: torch.Tensor, side: int) -> torch.Tensor:
        """(channel, z, y, x) on the scan's grid to (channel, ROI slice, side, side)."""
        return self._zoomed(volume[:, self.slices], side)

    def cropped_visible(self, side: int) -> np.ndarray:
        """Where the crop shows the inside of a box; the rest is blacked out."""
        return self._zoomed(torch.from_numpy(self.visible)[None].float(), side)[0].numpy() >= 0.5

    def paste(self, crops: torch.Tensor) -> torch.Tensor:
        """The inverse of `crop`, with zeros outside every box."""
        left, top, right, bottom = self.window
        window = F.interpolate(crops, (bottom - top, right - left), mode="bilinear")  # at the pixels' centres
        volume = torch.zeros(len(crops), *self.shape)
        volume[:, self.slices] = F.pad(window, [-edge for edge in self._padding()]) * torch.from_numpy(self.visible)
        return volume

    def _zoomed(self, planes: torch.Tensor, side: int) -> torch.Tensor:
        return resize(F.pad(planes, self._padding()), (len(self.slices), side, side))

    def _padding(self) -> list[int]:
        """Negative amounts cut the image down to the window; positive ones extend it."""
        left, top, right, bottom = self.window
        return [-left, right - self.shape[2], -top, bottom - self.shape[1]]
