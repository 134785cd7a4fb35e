"""What a method hands to the trainer, and one optimisation step of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from benchkit.training.devices import autocast, place, reduced_precision
from benchkit.training.muon import Muon, suits_muon

WARM_UP_SHARE = 0.05
HELD_SHARE = 0.5


@dataclass(frozen=True)
class Stage:
    """One network's training.

    Args:
        name: Names the weights, for `load_weights`.
        network: Makes the network.
        batches: Makes a batch. It must draw from the generator that it is given, or from torch.
        loss: A function of the network and a batch.
        slices_per_batch: What a batch counts toward the budget.
        learning_rate: The peak of the schedule.
        weight_decay: Decoupled. Zero gives plain Adam.
        budget: Training slices. Default: the profile's.
        muon: Whether Muon trains the hidden layers, in place of AdamW.
        schedule: `cosine` or `hold`, as in a recipe.
    """

    name: str
    network: Callable[[], nn.Module]
    batches: Callable[[np.random.Generator], Any]
    loss: Callable[[nn.Module, Any], torch.Tensor]
    slices_per_batch: int
    learning_rate: float = 3e-3
    weight_decay: float = 0.01
    budget: int | None = None
    muon: bool = False
    schedule: str = "cosine"


class Optimisation:
    """A stage's network and optimiser on a device."""

    def __init__(self, stage: Stage, device: torch.device) -> None:
        self.stage, self.device = stage, device
        self.network = place(stage.network(), device).train()
        trained = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        matrices = [parameter for parameter in trained if stage.muon and suits_muon(parameter)]
        others = [parameter for parameter in trained if not (stage.muon and suits_muon(parameter))]
        self.optimisers: list[torch.optim.Optimizer] = []
        if others:
            fused = device.type in ("cpu", "cuda")
            self.optimisers.append(torch.optim.AdamW(others, weight_decay=stage.weight_decay, fused=fused))
        if matrices:
            precision = torch.bfloat16 if reduced_precision(device) is torch.bfloat16 else torch.float32
            self.optimisers.append(Muon(matrices, stage.weight_decay, precision))
        self.scaler = torch.amp.GradScaler("cuda", enabled=reduced_precision(device) is torch.float16)

    def step(self, batch: Any, learning_rate: float) -> torch.Tensor:
        """Returns the loss on the device: reading it would make the host wait."""
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate
            optimiser.zero_grad()
        with autocast(self.device):
            loss = self.stage.loss(self.network, batch)
        self.scaler.scale(loss).backward()
        for optimiser in self.optimisers:
            self.scaler.step(optimiser)
        self.scaler.update()
        return loss.detach()


def learning_rate(stage: Stage, step: int, steps: int) -> float:
    """At a step from 1."""
    rise, done = min(1.0, step / (WARM_UP_SHARE * steps)), (step - 1) / steps
    if stage.schedule == "hold":
        return stage.learning_rate * rise * min(1.0, (1 - done) / (1 - HELD_SHARE))
    return stage.learning_rate * (rise * (1 + math.cos(math.pi * (step - 1) / steps)) / 2)
