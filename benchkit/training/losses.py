"""Segmentation losses, in the `loss(model, batch)` form that a stage takes."""

from collections.abc import Callable, Sequence
from typing import cast

import torch
from torch import nn
from torch.nn import functional as F

from benchkit.training.sampling import Patches


class WrongShape(ValueError):
    pass


def soft_dice(probabilities: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """One minus Dice over the whole batch, since an empty slice has no Dice of its own."""
    axes = (0, *range(2, targets.dim()))
    predicted, true = probabilities[:, 1:], targets[:, 1:]
    return 1 - ((2 * (predicted * true).sum(axes) + 1) / ((predicted + true).sum(axes) + 1)).mean()


def dice_and_cross_entropy_of(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    log_probabilities = _planar(logits, targets).log_softmax(dim=1)
    cross_entropy = -(log_probabilities * targets).mean() * targets.shape[1]
    return soft_dice(log_probabilities.exp(), targets) + cross_entropy


def dice_of(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return soft_dice(_planar(logits, targets).softmax(dim=1), targets)


def dice_and_cross_entropy(model: nn.Module, batch: Patches) -> torch.Tensor:
    return over_scales(dice_and_cross_entropy_of, model(batch.images), batch.targets)


def dice(model: nn.Module, batch: Patches) -> torch.Tensor:
    return over_scales(dice_of, model(batch.images), batch.targets)


LOSSES = {"dice_ce": dice_and_cross_entropy, "dice": dice}


def over_scales(
    loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
    outputs: torch.Tensor | Sequence[torch.Tensor],
    targets: torch.Tensor,
) -> torch.Tensor:
    """Deep supervision, for a network that returns a list, finest first: each counts half as much as the last."""
    if not isinstance(outputs, list | tuple):
        return loss(cast(torch.Tensor, outputs), targets)
    pool = F.avg_pool2d if targets.dim() == 4 else F.avg_pool3d
    losses = []
    for level, logits in enumerate(outputs):
        if level and logits.dim() == targets.dim():
            targets = pool(targets, [max(a // b, 1) for a, b in zip(targets.shape[2:], logits.shape[2:], strict=True)])
        losses.append(loss(logits, targets) / 2**level)
    return torch.stack(losses).sum() / (2 - 2 ** (1 - len(losses)))


def check_logits(logits: object, shape: Sequence[int]) -> None:
    if not isinstance(logits, torch.Tensor) or logits.shape != tuple(shape):
        got = tuple(logits.shape) if isinstance(logits, torch.Tensor) else f"a {type(logits).__name__}"
        raise WrongShape(f"the network must return logits of shape {tuple(shape)}, not {got}")


def _planar(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Float32 with each class in a plane: a softmax over two or three adjacent values does not vectorise."""
    check_logits(logits, targets.shape)
    return logits.to(torch.float32, memory_format=torch.contiguous_format).contiguous()
