"""CDA-Net as a plugin: the way into each of its parts."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from benchkit import InputError, Options, Profile, Task
from benchkit.cdanet.options import CascadeOptions

if TYPE_CHECKING:
    import torch
    from matplotlib.figure import Figure

    from benchkit import Case, Details, Predictor, Volume
    from benchkit.training.trainer import Trainer


class CdaNet(CascadeOptions):
    def describe(self) -> str:
        return "Faster R-CNN with sequence correlation, then RAU-Net on the ROI"

    def recipe_changes(self, profile: Profile) -> Options:
        return {"enhance": True, "shading_mm": 0}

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

    def diagnose(self, details: Details, reference: Volume) -> dict[str, float]:
        from benchkit.cdanet.localisation import localisation_figures

        return localisation_figures(details, reference.array)

    def draw(self, details: Details, scan: Volume, prediction: Volume, reference: Volume) -> Figure:
        from benchkit.cdanet.picture import draw_stages

        return draw_stages(details, scan, prediction, reference)


CDANET = CdaNet()
