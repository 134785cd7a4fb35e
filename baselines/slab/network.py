"""A residual U-Net that sees through the slices at the cost of 2D kernels, and never runs at full resolution."""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional as F


class SliceMixer(nn.Conv2d):
    """A 1×1 convolution over each slice and its two neighbours. The outer slices stand in for their missing one."""

    def __init__(self, channels: int) -> None:
        super().__init__(3 * channels, channels, 1, bias=False)

    def mix(self, features: torch.Tensor, depth: int) -> torch.Tensor:
        # With channels last, as they lie in memory, so that the join is the only copy.
        slabs = features.permute(0, 2, 3, 1).unflatten(0, (-1, depth))
        padded = torch.cat([slabs[:, :1], slabs, slabs[:, -1:]], dim=1)
        stacked = torch.cat([padded[:, :-2], slabs, padded[:, 2:]], dim=-1)
        return features + self(stacked.flatten(0, 1).permute(0, 3, 1, 2))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, mixes: bool) -> None:
        super().__init__()
        self.first = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
        )
        self.mixer = SliceMixer(outputs) if mixes else None
        self.second = nn.Sequential(nn.Conv2d(outputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs))

    def forward(self, features: torch.Tensor, depth: int) -> torch.Tensor:
        features = self.first(features)
        return torch.relu_(features + self.second(self.mixer.mix(features, depth) if self.mixer else features))


class SlabUNet(nn.Module):
    """Takes (batch, channel, z, y, x) of any size."""

    def __init__(self, in_channels: int, classes: int, widths: Sequence[int]) -> None:
        super().__init__()
        inputs, rising = [in_channels, *widths], range(len(widths) - 2, -1, -1)
        self.encoder = nn.ModuleList(Block(inputs[n], width, 2, mixes=n > 0) for n, width in enumerate(widths))
        self.narrow = nn.ModuleList(nn.Conv2d(widths[n + 1], widths[n], 1) for n in rising)
        self.decoder = nn.ModuleList(Block(widths[n], widths[n], 1, mixes=n > 0) for n in rising)
        self.head = nn.Sequential(nn.Conv2d(widths[0], 4 * classes, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, slabs: torch.Tensor) -> torch.Tensor:
        depth, rows, columns = slabs.shape[2:]
        multiple = 2 ** len(self.encoder)
        features = F.pad(slabs.transpose(1, 2).flatten(0, 1), (0, -columns % multiple, 0, -rows % multiple))
        features = features.contiguous(memory_format=torch.channels_last)
        skips = [features := block(features, depth) for block in self.encoder][:-1]
        for narrow, block in zip(self.narrow, self.decoder, strict=True):
            features = block(skips.pop() + F.interpolate(narrow(features), scale_factor=2), depth)
        return self.head(features)[..., :rows, :columns].unflatten(0, (-1, depth)).transpose(1, 2)
