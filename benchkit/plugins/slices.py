"""Methods that train one network under a recipe, so that rows can differ in architecture alone."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from benchkit.common.records import Options
from benchkit.plugins.method import Method, recipe_option, require
from benchkit.study.profiles import Profile, Task
from benchkit.study.recipe import RecipeSpec

if TYPE_CHECKING:
    import torch
    from torch import nn

    from benchkit.data.dataset import Case
    from benchkit.training.prediction import Predictor
    from benchkit.training.recipe import Recipe
    from benchkit.training.trainer import Trainer

STAGE = "segmenter"


@dataclass(frozen=True, kw_only=True)
class SliceMethod(Method):
    """A network under the study's recipe. Write `network`.

    Set `dimensions = 3` for a network that takes 3D patches.

    Args:
        learning_rate: Short for `recipe.learning_rate`.
        batch: Short for `recipe.batch`.
        recipe: The recipe in use, which benchkit fills in.
    """

    dimensions = 2

    learning_rate: float | None = recipe_option("learning_rate")
    batch: int | None = recipe_option("batch")
    recipe: RecipeSpec = field(default_factory=RecipeSpec)

    def __init_subclass__(cls) -> None:
        if "recipe" in vars(cls):
            raise TypeError("benchkit fills in `recipe`. Write `recipe_changes`")
        super().__init_subclass__()

    def __post_init__(self) -> None:
        require(self.dimensions in (2, 3), "dimensions must be 2 or 3")

    @abstractmethod
    def network(self, task: Task) -> nn.Module:
        """A network from (batch, `task.in_channels`, ...) to logits of (batch, `task.classes`, ...), at one size.

        Args:
            task: Its channels include the recipe's context slices.
        """

    def initial_network(self, task: Task) -> nn.Module:
        """The network that training starts from: the place to load pretrained weights.

        Args:
            task: As for `network`.
        """
        return self.network(task)

    def recipe_changes(self, profile: Profile) -> Options:
        """Keys that this network sets in any recipe that it is given. The board marks them.

        Args:
            profile: The run's.
        """
        return {}

    def network_task(self, task: Task) -> Task:
        """The task as `network` is given it, for a subclass that writes its own `fit` and `load`.

        Args:
            task: The trainer's.
        """
        return replace(task, channels=task.channels * (2 * self.recipe.context + 1))

    def fit(self, cases: Sequence[Case], trainer: Trainer) -> None:
        task = self.network_task(trainer.task)
        self._carried_out(task).fit(STAGE, lambda: self.initial_network(task), cases, trainer)

    def load(self, folder: Path, device: torch.device) -> Predictor:
        from benchkit.training.checkpoints import load_weights

        task = self.network_task(Task.load(folder))
        return self._carried_out(task).soft_predictor(load_weights(self.network(task), folder, STAGE, device))

    def _carried_out(self, task: Task) -> Recipe:
        from benchkit.training.recipe import Recipe

        return Recipe.of(self.recipe, task.profile, self.dimensions)


def from_network(factory: Callable[[int, int], nn.Module]) -> Method:
    """A method from a plain network.

    Args:
        factory: An `nn.Module` class or a function that takes `(in_channels, classes)`. It is 2D, unless it has
            the attribute `dimensions = 3`.
    """

    class PlainNetwork(SliceMethod):
        dimensions = getattr(factory, "dimensions", 2)

        def network(self, task: Task) -> nn.Module:
            return factory(task.in_channels, task.classes)

        def describe(self) -> str:
            return (factory.__doc__ or f"A {self.dimensions}D network").strip().partition("\n")[0]

    return PlainNetwork()
