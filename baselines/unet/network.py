"""U-Net, with MAS-UNet's three changes as switches."""

import math

import torch
from torch import nn
from torch.nn import functional as F

ASPP_RATES = (1, 6, 12, 18)
ASPP_PATCH = 256  # the input size that those rates are meant for
CHANNEL_REDUCTION = 16
LEVELS = 5


def convolution(inputs: int, outputs: int, group_norm: bool, size: int = 3, rate: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=rate * (size // 2), dilation=rate, bias=False),
        nn.GroupNorm(math.gcd(outputs // 2, 8), outputs) if group_norm else nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def block(inputs: int, outputs: int, group_norm: bool) -> nn.Sequential:
    return nn.Sequential(convolution(inputs, outputs, group_norm), convolution(outputs, outputs, group_norm))


def aspp_rates(patch: int) -> list[int]:
    """Scaled with the input, or on a small one they would read only padding."""
    return [max(1, int(rate * patch / ASPP_PATCH)) for rate in ASPP_RATES]


class AtrousPyramid(nn.Module):
    def __init__(self, channels: int, rates: list[int], group_norm: bool) -> None:
        super().__init__()
        share = channels // 2
        self.branches = nn.ModuleList(convolution(channels, share, group_norm, rate=rate) for rate in rates)
        self.join = convolution(share * len(rates), channels, group_norm, size=1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.join(torch.cat([branch(features) for branch in self.branches], dim=1))


class AttentionGate(nn.Module):
    """Additive spatial attention on a skip, times channel attention from the gating signal."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        inner, squeezed = channels // 2, max(channels // CHANNEL_REDUCTION, 2)
        self.from_skip = nn.Conv2d(channels, inner, 1, bias=False)
        self.from_gate = nn.Conv2d(channels, inner, 1)
        self.spatial = nn.Sequential(nn.ReLU(inplace=True), nn.Conv2d(inner, 1, 1), nn.Sigmoid())
        self.channel = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(channels, squeezed, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(squeezed, channels, 1),
            nn.Sigmoid(),
        )

    def forward(self, skip: torch.Tensor, gate: torch.Tensor) -> torch.Tensor:
        return skip * self.spatial(self.from_skip(skip) + self.from_gate(gate)) * self.channel(gate)


class NearestThenConvolution(nn.Sequential):
    """In training, as the one 4×4 transposed convolution that it equals, with 4/9 of the multiplications."""

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return super().forward(features)
        _, layers = self
        kernel, *after = layers.children()
        weight = kernel.get_parameter("weight").flip(2, 3).transpose(0, 1)
        weight = F.avg_pool2d(weight, 2, stride=1, padding=1, divisor_override=1)
        return nn.Sequential(*after)(F.conv_transpose2d(features, weight, stride=2, padding=1))


class UpLevel(nn.Module):
    def __init__(self, channels: int, group_norm: bool, attention: bool, nearest: bool) -> None:
        super().__init__()
        self.up = (
            NearestThenConvolution(nn.Upsample(scale_factor=2), convolution(2 * channels, channels, group_norm))
            if nearest
            else nn.ConvTranspose2d(2 * channels, channels, 2, stride=2)
        )
        self.gate = AttentionGate(channels) if attention else None
        self.block = block(2 * channels, channels, group_norm)

    def forward(self, features: torch.Tensor, skip: torch.Tensor) -> torch.Tensor:
        features = self.up(features)
        return self.block(torch.cat([self.gate(skip, features) if self.gate else skip, features], dim=1))


class UNet(nn.Module):
    def __init__(
        self,
        in_channels: int,
        classes: int,
        width: int = 64,
        *,
        group_norm: bool = False,
        attention: bool = False,
        rates: list[int] | None = None,
        nearest: bool = False,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(LEVELS)]
        self.encoder = nn.ModuleList(
            block(inputs, outputs, group_norm) for inputs, outputs in zip([in_channels, *widths], widths, strict=False)
        )
        self.pool = nn.MaxPool2d(2)
        self.dropout = nn.Dropout(dropout)
        self.pyramid = AtrousPyramid(widths[-1], rates, group_norm) if rates else nn.Identity()
        self.decoder = nn.ModuleList(UpLevel(c, group_norm, attention, nearest) for c in widths[-2::-1])
        self.head = nn.Conv2d(width, classes, 1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        skips: list[torch.Tensor] = []
        for level in self.encoder:
            skips.append(level(self.pool(skips[-1]) if skips else features))
        features = self.pyramid(self.dropout(skips.pop()))
        for level in self.decoder:
            features = level(features, skips.pop())
        return self.head(features)
