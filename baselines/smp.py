"""The networks of segmentation-models-pytorch as a plugin."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from benchkit import InputError, Profile, SliceMethod, Task

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True, kw_only=True)
class SmpMethod(SliceMethod):
    """Any segmentation-models-pytorch architecture on an ImageNet encoder"""

    citation = "Iakubovskii 2019, Segmentation Models Pytorch"

    architecture: str = "unet"
    encoder: str = "tu-resnet18"
    pretrained: bool = True  # never under the quick profile, which downloads nothing

    def advantages(self, profile: Profile) -> tuple[str, ...]:
        return ("pretrained",) if self.pretrained and profile.pretrained else ()

    def prepare(self, profile: Profile) -> None:
        try:
            self.initial_network(Task(profile, ("t2",), ("gland",)))
        except Exception as error:  # smp, timm and the hub each raise their own kinds
            raise InputError(
                f"smp cannot build '{self.architecture}' on '{self.encoder}': {str(error)[:300]} "
                "Check both names; without a connection, set pretrained=false."
            ) from error

    def network(self, task: Task) -> nn.Module:
        return self._build(task, weights=None)

    def initial_network(self, task: Task) -> nn.Module:
        imagenet = True if self.encoder.startswith("tu-") else "imagenet"  # timm's encoders take no name
        return self._build(task, imagenet if self.advantages(task.profile) else None)

    def _build(self, task: Task, weights: str | bool | None) -> nn.Module:
        import segmentation_models_pytorch as smp

        sizes = {}
        if self.architecture.lower() in ("unet", "unetplusplus"):
            sizes["decoder_channels"] = [max(16, task.profile.channels(c)) for c in (256, 128, 64, 32, 16)]
        return smp.create_model(self.architecture, self.encoder, weights, task.in_channels, task.classes, **sizes)


SMP_UNET = SmpMethod()
