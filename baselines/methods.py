"""The 2D baselines as plugins. Networks are imported on use, so that listing models needs no torch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from benchkit.common.errors import InputError
from benchkit.plugins.method import Task, require
from benchkit.plugins.slices import SliceMethod
from benchkit.study.profiles import Profile

if TYPE_CHECKING:
    from torch import nn

PAPER_WIDTH = 64


@dataclass(frozen=True, kw_only=True)
class FcnMethod(SliceMethod):
    """FCN-8s on a VGG-16 encoder"""

    citation = "Long et al. 2015, doi:10.1109/CVPR.2015.7298965"

    def network(self, task: Task) -> nn.Module:
        from benchkit.baselines.fcn import FCN8s

        return FCN8s(task.in_channels, task.classes, task.profile.channels(PAPER_WIDTH))


@dataclass(frozen=True, kw_only=True)
class UNetMethod(SliceMethod):
    citation = (
        "Ronneberger et al. 2015, doi:10.1007/978-3-319-24574-4_28; "
        "variants from Hong et al. 2023, doi:10.3389/fmed.2023.1190659"
    )

    width: int | None = None  # channels of the first level; the profile's share of 64, unless set
    group_norm: bool = False
    attention: bool = False
    aspp: bool = False
    nearest: bool = False
    dropout: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.width is None or self.width >= 2, "width must be at least 2")
        require(0 <= self.dropout < 1, "dropout must be from 0 to below 1")

    def describe(self) -> str:
        changes = {"group norm": self.group_norm, "attention gates": self.attention, "ASPP": self.aspp}
        return " + ".join(["U-Net", *(name for name, used in changes.items() if used)])

    def network(self, task: Task) -> nn.Module:
        from benchkit.baselines.unet import UNet, aspp_rates

        return UNet(
            task.in_channels,
            task.classes,
            self.width or task.profile.channels(PAPER_WIDTH),
            group_norm=self.group_norm,
            attention=self.attention,
            rates=aspp_rates(task.profile.patch) if self.aspp else None,
            nearest=self.nearest,
            dropout=self.dropout,
        )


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


FCN = FcnMethod()
UNET = UNetMethod()
UNET_GN = UNetMethod(group_norm=True)
UNET_AG = UNetMethod(attention=True)
UNET_ASPP = UNetMethod(aspp=True)
MAS_UNET = UNetMethod(group_norm=True, attention=True, aspp=True, nearest=True, dropout=0.5)
SMP_UNET = SmpMethod()
