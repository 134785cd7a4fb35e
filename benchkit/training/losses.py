"""Segmentation losses, in the `loss(model, batch)` form that a stage takes."""

import torch
from torch import nn

from benchkit.training.sampling import Patches


def soft_dice(probabilities: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """One minus Dice over the whole batch, since an empty slice has no Dice of its own."""
    axes = (0, *range(2, targets.dim()))
    predicted, true = probabilities[:, 1:], targets[:, 1:]
    return 1 - ((2 * (predicted * true).sum(axes) + 1) / ((predicted + true).sum(axes) + 1)).mean()


def dice_and_cross_entropy_of(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    log_probabilities = _planar(logits, targets).log_softmax(dim=1)
    cross_entropy = -(log_probabilities * targets).mean() * targets.shape[1]
    return soft_dice(log_probabilities.exp(), targets) + cross_entropy


def dice_and_cross_entropy(model: nn.Module, batch: Patches) -> torch.Tensor:
    return dice_and_cross_entropy_of(model(batch.images), batch.targets)


def dice(model: nn.Module, batch: Patches) -> torch.Tensor:
    return soft_dice(_planar(model(batch.images), batch.targets).softmax(dim=1), batch.targets)


def _planar(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Float32 with each class in a plane: a softmax over two or three adjacent values does not vectorise."""
    if not isinstance(logits, torch.Tensor) or logits.shape != targets.shape:
        got = tuple(logits.shape) if isinstance(logits, torch.Tensor) else type(logits).__name__
        raise ValueError(f"the network must return logits of shape {tuple(targets.shape)}, not {got}")
    return logits.to(torch.float32, memory_format=torch.contiguous_format).contiguous()
