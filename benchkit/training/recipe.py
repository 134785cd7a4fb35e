"""Patch-based segmentation from end to end, for 2D and 3D networks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import nn

from benchkit.data.dataset import Case
from benchkit.data.volume import Volume
from benchkit.plugins.method import Predictor
from benchkit.training.augmentation import Augmentation
from benchkit.training.inference import sliding_window
from benchkit.training.losses import dice_and_cross_entropy
from benchkit.training.preprocessing import Preprocessing, to_labels
from benchkit.training.sampling import Patches, PatchSampler
from benchkit.training.stage import Stage
from benchkit.training.trainer import Trainer


@dataclass(frozen=True)
class Recipe:
    preprocessing: Preprocessing
    patch: tuple[int, ...]  # (y, x) or (z, y, x)
    batch: int
    learning_rate: float
    weight_decay: float = 0.01
    augmentation: Augmentation = field(default_factory=Augmentation)
    foreground: float | None = 0.7
    loss: Callable[[nn.Module, Patches], torch.Tensor] = dice_and_cross_entropy
    mirror_axes: tuple[int, ...] = ()
    muon: bool = False

    def examples(self, cases: Sequence[Case], trainer: Trainer) -> list[np.ndarray]:
        make = self.preprocessing.example
        return [trainer.cached((self.preprocessing, case.digest), partial(make, case)) for case in cases]

    def stage(
        self, name: str, network: Callable[[], nn.Module], examples: Sequence[np.ndarray], trainer: Trainer
    ) -> Stage:
        sampler = PatchSampler(
            examples,
            trainer.task.in_channels,
            self.patch,
            self.batch,
            self.augmentation,
            self.foreground,
            trainer.device,
        )
        slices = self.batch * math.prod(self.patch[:-2])
        return Stage(name, network, sampler, self.loss, slices, self.learning_rate, self.weight_decay, muon=self.muon)

    def fit(self, name: str, network: Callable[[], nn.Module], cases: Sequence[Case], trainer: Trainer) -> None:
        trainer.train(self.stage(name, network, self.examples(cases, trainer), trainer))

    def predictor(self, network: nn.Module) -> Predictor:
        def predict(scan: Volume) -> np.ndarray:
            image = self.preprocessing.image(scan)
            return to_labels(sliding_window(network, image, self.patch, self.mirror_axes), scan.shape)

        return predict
