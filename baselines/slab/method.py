"""`slab-unet` as a plugin."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from benchkit import Options, Profile, SliceMethod, Task, require

if TYPE_CHECKING:
    from torch import nn

FULL_WIDTH = 48
WIDEST = 5  # times the first level
COARSEST_MM = 22.0  # a pixel of the deepest level, at which its kernels span the largest gland


@dataclass(frozen=True, kw_only=True)
class SlabMethod(SliceMethod):
    """Residual U-Net on slabs of slices, built for accuracy per second"""

    dimensions = 3

    width: int | None = None  # channels of the first level; by the profile, unless set
    levels: int | None = None

    def __post_init__(self) -> None:
        require(self.width is None or self.width >= 2, "width must be at least 2")
        require(self.levels is None or 2 <= self.levels <= 7, "levels must be from 2 to 7")

    def recipe_changes(self, profile: Profile) -> Options:
        return {"context": 1, "depth": 4, "whole_scan": True}

    def network(self, task: Task) -> nn.Module:
        from benchkit.baselines.slab.network import SlabUNet

        width = self.width or 8 * max(1, round(FULL_WIDTH * math.sqrt(task.profile.width) / 8))
        levels = self.levels or max(2, round(math.log2(COARSEST_MM / (self.recipe.pixel_mm or task.profile.pixel_mm))))
        return SlabUNet(task.in_channels, task.classes, [width * min(2**level, WIDEST) for level in range(levels)])


SLAB_UNET = SlabMethod()
