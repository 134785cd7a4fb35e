"""CDA-Net as a plugin: its options, and the way into each of its parts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchkit.cdanet.ladder import LadderMethod
from benchkit.common.errors import InputError
from benchkit.plugins.method import Predictor, Task, inference_option, require
from benchkit.study.profiles import Profile

if TYPE_CHECKING:
    import torch
    from matplotlib.figure import Figure

    from benchkit.data.dataset import Case
    from benchkit.data.volume import Volume
    from benchkit.training.trainer import Trainer

DETECTOR_SHARE = {"quick": 1.0, "cpu": 0.5, "full": 0.4}  # of the profile's budget


@dataclass(frozen=True, kw_only=True)
class CdaNet(LadderMethod):
    weights: Path | None = None  # ImageNet ResNet-50 weights, in place of timm's
    detector_learning_rate: float | None = None
    detector_budget: int | None = None
    margin_mm: float = 6.0  # added on each side of a box
    beyond_mm: float = 4.0  # filled past each end of the detected run
    sequence: bool = inference_option(True)
    threshold: float = inference_option(0.8)
    degree: int = inference_option(2)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= self.threshold <= 1, "threshold must be from 0 to 1")
        for name in ("degree", "margin_mm", "beyond_mm"):
            require(getattr(self, name) >= 0, f"{name} must not be negative")
        for name in ("detector_learning_rate", "detector_budget"):
            require(getattr(self, name) is None or getattr(self, name) > 0, f"{name} must be positive")

    def describe(self) -> str:
        return "Faster R-CNN with sequence correlation, then RAU-Net on the ROI"

    def detector_slices(self, profile: Profile) -> int:
        return self.detector_budget or max(1, round(profile.budget * DETECTOR_SHARE[profile.name]))

    def advantages(self, profile: Profile) -> tuple[str, ...]:
        return ("pretrained", "detector") if profile.pretrained else ("detector",)

    def prepare(self, profile: Profile) -> None:
        from benchkit.cdanet.detector import IMAGENET_WEIGHTS, resnet

        try:
            resnet(Task(profile, ("t2",), ("gland",)), self.weights or IMAGENET_WEIGHTS)
        except Exception as error:  # timm, the hub and each file format raise their own kinds
            raise InputError(
                f"cdanet needs ImageNet ResNet-50 weights, and {self.weights or IMAGENET_WEIGHTS} cannot be "
                f"loaded ({type(error).__name__}). Download model.safetensors from "
                f"huggingface.co/timm/{IMAGENET_WEIGHTS} and pass --set cdanet.weights=FILE."
            ) from error

    def fit(self, cases: Sequence[Case], trainer: Trainer) -> None:
        from benchkit.cdanet import pipeline

        pipeline.fit(self, cases, trainer)

    def load(self, folder: Path, device: torch.device) -> Predictor:
        from benchkit.cdanet import pipeline

        return pipeline.load(self, folder, device)

    def diagnose(self, details: Mapping[str, Any], reference: Volume) -> dict[str, float]:
        from benchkit.cdanet.localisation import localisation_figures

        return localisation_figures(details, reference.array)

    def draw(self, details: Mapping[str, Any], scan: Volume, prediction: Volume, reference: Volume) -> Figure:
        from benchkit.cdanet.picture import draw_stages

        return draw_stages(details, scan, prediction, reference)


CDANET = CdaNet()
