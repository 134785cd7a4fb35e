"""The paper's ablation ladder as plugins: U-Net-1, ResU-Net and RAU-Net."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from benchkit.plugins.method import Task
from benchkit.plugins.slices import SliceMethod

if TYPE_CHECKING:
    from torch import nn

    from benchkit.training.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class LadderMethod(SliceMethod):
    citation = "Lu et al. 2020, doi:10.3390/app10196678"

    learning_rate: float = 4e-3  # of Adam; the paper gives 0.1
    residual: bool = True
    attention: bool = True

    def describe(self) -> str:
        changes = {"residual blocks": self.residual, "attention gates": self.attention}
        return " + ".join(["Deep 8-channel U-Net", *(name for name, used in changes.items() if used)])

    def network(self, task: Task) -> nn.Module:
        from benchkit.cdanet.raunet import RAUNet, poolings_for

        poolings = poolings_for(task.profile.patch)
        return RAUNet(task.in_channels, task.classes, poolings, residual=self.residual, attention=self.attention)

    def recipe(self, task: Task) -> Recipe:
        from benchkit.training.augmentation import Augmentation
        from benchkit.training.enhance import EnhancedSlices
        from benchkit.training.losses import dice

        common = super().recipe(task)
        return replace(
            common,
            preprocessing=EnhancedSlices(common.preprocessing.spacing),
            augmentation=Augmentation(rotation_degrees=10, zoom=1.15, elastic=0.03, noise=0.2),
            foreground=0.5,
            loss=dice,
            weight_decay=0.0,
        )


UNET_1 = LadderMethod(residual=False, attention=False)
RESUNET = LadderMethod(attention=False)
RAUNET = LadderMethod()
