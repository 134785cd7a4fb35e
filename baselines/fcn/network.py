"""FCN-8s: a VGG-16 encoder whose score maps at strides 32, 16 and 8 are summed."""

import torch
from torch import nn
from torch.nn import functional as F

from benchkit.baselines.unet.network import convolution

VGG16 = ((1, 2), (2, 2), (4, 3), (8, 3), (8, 3))  # each stage's multiple of the width, and its depth


class FCN8s(nn.Module):
    def __init__(self, in_channels: int, classes: int, width: int = 64) -> None:
        super().__init__()
        self.stages = nn.ModuleList()
        for multiple, depth in VGG16:
            widths = [in_channels, *[width * multiple] * depth]
            layers = [convolution(widths[n], widths[n + 1], group_norm=False) for n in range(depth)]
            self.stages.append(nn.Sequential(*layers, nn.MaxPool2d(2)))
            in_channels = widths[-1]
        self.classifier = nn.Sequential(
            convolution(8 * width, 16 * width, group_norm=False),
            convolution(16 * width, 16 * width, group_norm=False, size=1),
            nn.Conv2d(16 * width, classes, 1),
        )
        self.score_16 = nn.Conv2d(8 * width, classes, 1)
        self.score_8 = nn.Conv2d(4 * width, classes, 1)
        self.up_8 = nn.ConvTranspose2d(classes, classes, 16, stride=8, padding=4, bias=False)
        ramp = 1 - (torch.arange(16) - 7.5).abs() / 8
        self.up_8.weight.data = torch.eye(classes)[:, :, None, None] * torch.outer(ramp, ramp)  # bilinear

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        pooled = []
        for stage in self.stages:
            pooled.append(features := stage(features))
        scores = self.classifier(features)
        for skip in (self.score_16(pooled[3]), self.score_8(pooled[2])):
            scores = skip + F.interpolate(scores, skip.shape[2:], mode="bilinear")
        return self.up_8(scores)
