"""Muon (Jordan et al. 2024): momentum whose update to each weight matrix is made orthogonal.

torch's own takes no convolution kernels and always works in bfloat16, which most CPUs only emulate.
"""

from collections.abc import Iterable
from typing import Any

import torch

QUINTIC = (3.4445, -4.7750, 2.0315)  # drives every singular value toward 1
ITERATIONS = 5
MOMENTUM = 0.9
ADAM_UPDATE_SIZE = 0.2  # so that one learning rate serves both optimisers
NARROWEST = 8
WIDEST = 320  # the cost is cubic in the width, and past this it exceeds the layer's own


def suits_muon(parameter: torch.Tensor) -> bool:
    """Hidden layers' weights; not the first and last layers, norms or biases."""
    return parameter.dim() >= 2 and min(parameter.shape[:2]) >= NARROWEST and len(parameter) <= WIDEST


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """By Newton-Schulz iteration, on the side where the Gram matrix is smaller."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


class Muon(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[torch.Tensor], weight_decay: float, precision: torch.dtype) -> None:
        super().__init__(parameters, {"lr": 0.0, "weight_decay": weight_decay})
        self.precision = precision

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
            ahead = weight.grad.lerp(self.state[weight]["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
            update = orthogonalised(ahead.flatten(1).to(self.precision))
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * ADAM_UPDATE_SIZE * max(update.shape) ** 0.5)
