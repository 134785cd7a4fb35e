"""The paper's ablation ladder as plugins: U-Net-1, ResU-Net and RAU-Net."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from benchkit import SliceMethod, Task

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True, kw_only=True)
class LadderMethod(SliceMethod):
    citation = "Lu et al. 2020, doi:10.3390/app10196678"

    residual: bool = True
    attention: bool = True

    def describe(self) -> str:
        changes = {"residual blocks": self.residual, "attention gates": self.attention}
        return " + ".join(["Deep 8-channel U-Net", *(name for name, used in changes.items() if used)])

    def network(self, task: Task) -> nn.Module:
        from benchkit.cdanet.raunet import RAUNet, poolings_for

        poolings = poolings_for(self.recipe.patch or task.profile.patch)
        return RAUNet(task.in_channels, task.classes, poolings, residual=self.residual, attention=self.attention)


UNET_1 = LadderMethod(residual=False, attention=False)
RESUNET = LadderMethod(attention=False)
RAUNET = LadderMethod()
