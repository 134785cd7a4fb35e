"""Methods that train one 2D network on slices, so that rows differ in architecture alone."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from benchkit.plugins.method import Method, Predictor, Task, require

if TYPE_CHECKING:
    import torch
    from torch import nn

    from benchkit.data.dataset import Case
    from benchkit.training.recipe import Recipe
    from benchkit.training.trainer import Trainer

STAGE = "segmenter"


@dataclass(frozen=True, kw_only=True)
class SliceMethod(Method):
    """A 2D network under the common preprocessing, augmentation, loss and optimiser."""

    learning_rate: float = 3e-3
    batch: int | None = None  # the profile's, unless set

    def __post_init__(self) -> None:
        require(self.learning_rate > 0, "learning_rate must be positive")
        require(self.batch is None or self.batch > 0, "batch must be positive")

    @abstractmethod
    def network(self, task: Task) -> nn.Module:
        """Maps (batch, task.in_channels, H, W) to logits of shape (batch, task.classes, H, W)."""

    def initial_network(self, task: Task) -> nn.Module:
        """The network that training starts from: the place to load pretrained weights."""
        return self.network(task)

    def recipe(self, task: Task) -> Recipe:
        from benchkit.training.preprocessing import Preprocessing
        from benchkit.training.recipe import Recipe

        profile = task.profile
        preprocessing = Preprocessing((None, profile.pixel_mm, profile.pixel_mm))
        patch = (profile.patch, profile.patch)
        return Recipe(preprocessing, patch, self.batch or profile.batch, self.learning_rate)

    def fit(self, cases: Sequence[Case], trainer: Trainer) -> None:
        self.recipe(trainer.task).fit(STAGE, lambda: self.initial_network(trainer.task), cases, trainer)

    def load(self, folder: Path, device: torch.device) -> Predictor:
        from benchkit.training.checkpoints import load_weights

        task = Task.load(folder)
        return self.recipe(task).predictor(load_weights(self.network(task), folder, STAGE, device))


def from_network(factory: Callable[[int, int], nn.Module]) -> Method:
    """A method from an `nn.Module` class or factory that takes `(in_channels, classes)`."""

    @dataclass(frozen=True, kw_only=True)
    class PlainNetwork(SliceMethod):
        def network(self, task: Task) -> nn.Module:
            return factory(task.in_channels, task.classes)

        def describe(self) -> str:
            return (factory.__doc__ or "A 2D network").strip().partition("\n")[0]

    return PlainNetwork()
