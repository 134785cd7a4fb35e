"""The U-Nets as plugins."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from benchkit import SliceMethod, Task, require

if TYPE_CHECKING:
    from torch import nn

PAPER_WIDTH = 64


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
        from benchkit.baselines.unet.network import UNet, aspp_rates

        return UNet(
            task.in_channels,
            task.classes,
            self.width or task.profile.channels(PAPER_WIDTH),
            group_norm=self.group_norm,
            attention=self.attention,
            rates=aspp_rates(self.recipe.patch or task.profile.patch) if self.aspp else None,
            nearest=self.nearest,
            dropout=self.dropout,
        )


UNET = UNetMethod()
UNET_GN = UNetMethod(group_norm=True)
UNET_AG = UNetMethod(attention=True)
UNET_ASPP = UNetMethod(aspp=True)
MAS_UNET = UNetMethod(group_norm=True, attention=True, aspp=True, nearest=True, dropout=0.5)
