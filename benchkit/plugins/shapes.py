"""Trying a network on one batch, so that a wrong shape costs no training."""

from collections.abc import Callable

from benchkit.common.errors import InputError
from benchkit.plugins.row import Row
from benchkit.plugins.slices import SliceMethod
from benchkit.study.profiles import Task

SHAPE_KEYS = ("recipe", "recipe.patch", "recipe.depth")


def check_network(row: Row, task: Task, trains_on_cpu: Callable[[], bool]) -> None:
    """A network that fails here may only need its GPU, so that alone is refused just for a run on the CPU."""
    method = row.method
    if not isinstance(method, SliceMethod) or type(method).fit is not SliceMethod.fit:
        return
    if row.plugin.is_built_in and row.changes.keys().isdisjoint(SHAPE_KEYS):
        return
    import torch

    from benchkit.training.losses import WrongShape
    from benchkit.training.recipe import Recipe

    task, recipe = method.network_task(task), Recipe.of(method.recipe, task.profile, method.dimensions)
    given, expected = ((2, count, *recipe.patch) for count in (task.in_channels, task.classes))
    try:
        with torch.random.fork_rng(devices=[]):
            recipe.check_output(method.network(task), task.in_channels, task.classes)
    except WrongShape as error:
        raise InputError(f"{row.label}: for an input of shape {given}, {error}.") from error
    except Exception as error:
        if trains_on_cpu():
            hint = "A 3D network needs `dimensions = 3`" if method.dimensions == 2 else "`recipe.depth` sets the slices"
            raise InputError(
                f"{row.label} must take an input of shape {given} to logits of shape {expected}, but failed with "
                f"{type(error).__name__}: {str(error)[:300]} ({hint}, and `recipe.patch` sets the side.)"
            ) from error
