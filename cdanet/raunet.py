"""RAU-Net, and the two rungs below it."""

import torch
from torch import nn

POOLINGS = 7
BASE_CHANNELS = 8


def poolings_for(side: int) -> int:
    """The paper's seven at 256 pixels; a smaller input loses the levels that would fall under 2×2."""
    return max(count for count in range(POOLINGS + 1) if side % 2**count == 0 and side >> count >= 2)


class ConvBlock(nn.Module):
    """Two Conv/BN layers; with `residual`, the paper's ResConv block."""

    def __init__(self, inputs: int, outputs: int, residual: bool) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
            nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, 1, bias=False) if residual else None

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        body = self.body(features)
        return torch.relu(body + self.shortcut(features) if self.shortcut else body)


class AttentionGate(nn.Module):
    """Equation 4: weighs each pixel of a skip by what the decoder has found there."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.from_decoder = nn.Conv2d(channels, channels, 1)
        self.from_skip = nn.Conv2d(channels, channels, 1, bias=False)
        self.weigh = nn.Sequential(nn.ReLU(inplace=True), nn.Conv2d(channels, 1, 1), nn.Sigmoid())

    def forward(self, skip: torch.Tensor, decoded: torch.Tensor) -> torch.Tensor:
        return skip * self.weigh(self.from_decoder(decoded) + self.from_skip(skip))


class RAUNet(nn.Module):
    def __init__(
        self, in_channels: int, classes: int, poolings: int = POOLINGS, *, residual: bool, attention: bool
    ) -> None:
        super().__init__()
        widths = [BASE_CHANNELS * 2**level for level in range(poolings + 1)]
        self.encoder = nn.ModuleList(
            ConvBlock(inputs, outputs, residual)
            for inputs, outputs in zip([in_channels, *widths], widths, strict=False)
        )
        rising = widths[-2::-1]
        self.pool = nn.MaxPool2d(2)
        self.ups = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, stride=2) for width in rising)
        self.gates = nn.ModuleList(AttentionGate(width) for width in rising if attention)
        self.decoder = nn.ModuleList(ConvBlock(2 * width, width, residual) for width in rising)
        self.head = nn.Conv2d(BASE_CHANNELS, classes, 1)
        # Dice alone gives the background almost no gradient, so it starts as the likely class.
        self.head.bias = nn.Parameter(torch.tensor([2.0] + [0.0] * (classes - 1)))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        skips: list[torch.Tensor] = []
        for block in self.encoder:
            skips.append(block(self.pool(skips[-1]) if skips else features))
        features = skips.pop()
        for level, (up, block) in enumerate(zip(self.ups, self.decoder, strict=True)):
            features, skip = up(features), skips.pop()
            if self.gates:
                skip = self.gates[level](skip, features)
            features = block(torch.cat([skip, features], dim=1))
        return self.head(features)
