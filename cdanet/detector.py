"""RA-FasterRCNN: torchvision's Faster R-CNN on a ResNet-50 with spatial attention."""

from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from safetensors.torch import load_file
from torch import nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.transform import GeneralizedRCNNTransform
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign

from benchkit import Task
from benchkit.training.devices import autocast
from benchkit.training.sampling import Patches

IMAGENET_WEIGHTS = "resnet50.a1_in1k"
ANCHORS_MM = ((16, 28), (42, 60), (85, 120))  # from an apex to a very large gland, on three pyramid levels
LEVELS = ["8", "16", "32"]
ROI_SIDE = 7
SLICES_PER_BATCH = 8


def resnet(task: Task, weights: str | Path | None) -> nn.Module:
    """ResNet-50 with weights by timm name, from a file, or random. The quick profile's is a miniature."""
    if not task.profile.pretrained:
        layers, channels = (1, 1, 1, 1), (16, 32, 64, 64)
        return timm.models.ResNet(timm.models.resnet.BasicBlock, layers, 0, task.in_channels, channels=channels)
    name = weights if isinstance(weights, str) else "resnet50"
    network = timm.create_model(name, isinstance(weights, str), in_chans=task.in_channels, num_classes=0)
    if isinstance(weights, Path):
        state = (
            load_file(weights) if weights.suffix == ".safetensors" else torch.load(weights, "cpu", weights_only=True)
        )
        state["conv1.weight"] = timm.models.adapt_input_conv(task.in_channels, state["conv1.weight"])
        network.load_state_dict({key: value for key, value in state.items() if not key.startswith("fc.")})
    return network


class SpatialAttention(nn.Module):
    """Equation 1. It starts almost open, so that pretrained features pass through unharmed."""

    def __init__(self) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(2, 1, 7, padding=3)
        self.convolution.weight.data.zero_()
        self.convolution.bias = nn.Parameter(torch.tensor([3.0]))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        pooled = torch.cat([features.mean(dim=1, keepdim=True), features.amax(dim=1, keepdim=True)], dim=1)
        return features * self.convolution(pooled).sigmoid()


class AttentiveBackbone(nn.Module):
    def __init__(self, body: Any, out_channels: int) -> None:
        super().__init__()
        self.out_channels = out_channels
        self.stem = nn.Sequential(body.conv1, body.bn1, body.act1, body.maxpool)
        layers = (body.layer1, body.layer2, body.layer3, body.layer4)
        self.stages = nn.ModuleList(nn.Sequential(layer, SpatialAttention()) for layer in layers)
        widths = [level["num_chs"] for level in body.feature_info[-len(LEVELS) :]]
        self.pyramid = FeaturePyramidNetwork(widths, out_channels, norm_layer=nn.BatchNorm2d)

    def forward(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        with autocast(images.device):
            features = [self.stem(images)]
            for stage in self.stages:
                features.append(stage(features[-1]))
            levels = self.pyramid(OrderedDict(zip(LEVELS, features[-len(LEVELS) :], strict=True)))
        return {name: level.float().contiguous() for name, level in levels.items()}


class KeepSize(GeneralizedRCNNTransform):
    """Slices arrive standardised and at a fixed pixel size, which resizing would undo."""

    def resize(self, image: torch.Tensor, target: Any = None) -> tuple[torch.Tensor, Any]:
        return image, target


def build_detector(task: Task, weights: str | Path | None = None) -> nn.Module:
    profile = task.profile
    channels, hidden = profile.channels(256), profile.channels(1024)
    proposals = profile.channels(128)  # a slice holds one gland, so few are needed
    sizes = tuple(tuple(mm / profile.pixel_mm for mm in level) for level in ANCHORS_MM)
    detector = FasterRCNN(
        AttentiveBackbone(resnet(task, weights), channels),
        rpn_anchor_generator=AnchorGenerator(sizes, ((0.75, 1.2),) * len(LEVELS)),
        rpn_pre_nms_top_n_train=2 * proposals,
        rpn_pre_nms_top_n_test=2 * proposals,
        rpn_post_nms_top_n_train=proposals,
        rpn_post_nms_top_n_test=proposals,
        rpn_batch_size_per_image=64,
        rpn_fg_iou_thresh=0.6,
        # The pooler's level rule is set for photographs; this sends a typical gland to the finest level.
        box_roi_pool=MultiScaleRoIAlign(LEVELS, ROI_SIDE, 1, canonical_scale=round(90 / profile.pixel_mm)),
        box_head=TwoMLPHead(channels * ROI_SIDE**2, hidden),
        box_predictor=FastRCNNPredictor(hidden, 2),
        box_batch_size_per_image=proposals // 2,
        box_positive_fraction=0.5,
        box_nms_thresh=0.3,
        box_detections_per_img=5,
    )
    detector.transform = KeepSize(1, 1, [0.0] * task.in_channels, [1.0] * task.in_channels)
    return detector


def box_targets(batch: Patches) -> list[dict[str, torch.Tensor]]:
    """Each patch's gland box, or a (0, 4) target where it has none."""
    gland = batch.targets[:, 0] < 0.5
    spans = [gland.any(dim=axis).int() for axis in (1, 2)]  # along x, then along y
    starts = [span.argmax(dim=1) for span in spans]
    stops = [span.shape[1] - span.flip(1).argmax(dim=1) for span in spans]
    boxes = torch.stack([*starts, *stops], dim=1).float()
    return [
        {"boxes": box[None][:count], "labels": torch.ones(count, dtype=torch.int64, device=box.device)}
        for box, count in zip(boxes, spans[0].amax(dim=1).tolist(), strict=True)
    ]


def detection_loss(detector: Callable[..., dict[str, torch.Tensor]], batch: Patches) -> torch.Tensor:
    """Equation 2, with λ = 1. Only the backbone runs in 16 bits: box coordinates need more."""
    with torch.autocast(batch.images.device.type, enabled=False):
        return torch.stack(list(detector(list(batch.images), box_targets(batch)).values())).sum()


@torch.inference_mode()
def detect(detector: nn.Module, image: torch.Tensor) -> list[np.ndarray]:
    """For each slice of (channel, z, y, x), rows of left, top, right, bottom and score."""
    slices = image.to(next(detector.parameters()).device).transpose(0, 1)
    return [
        torch.column_stack([found["boxes"], found["scores"]]).double().cpu().numpy()
        for chunk in slices.split(SLICES_PER_BATCH)
        for found in detector(list(chunk))
    ]
