"""The nnU-Net-style plugins: plan from the training cases, then train what the plan says."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from benchkit import Profile, SliceMethod, Task, recipe_option, require
from benchkit.baselines.nnunet.plan import Fingerprint, Limits, Plan, make_plan

if TYPE_CHECKING:
    import torch
    from torch import nn

    from benchkit import Case, Predictor
    from benchkit.training.recipe import Recipe
    from benchkit.training.trainer import Trainer

STAGE = "segmenter"
# By dimensions, and then by the least profile width that affords them.
LIMITS = {
    2: {1: Limits(), 1 / 4: Limits(0.022, 16, finest_mm=1.4), 0: Limits(0.0012, 8, finest_mm=2.5)},
    3: {1: Limits(), 1 / 4: Limits(0.04, 16, finest_mm=2.0), 0: Limits(0.004, 8, finest_mm=3.0)},
}


@dataclass(frozen=True, kw_only=True)
class NnUNetStyle(SliceMethod):
    citation = "after Isensee et al. 2021, doi:10.1038/s41592-020-01008-z"

    dimensions: int = 2
    muon: bool | None = recipe_option("optimiser", {True: "muon", False: "adamw"})
    mirroring: bool | None = recipe_option("mirroring")

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in ("patch", "depth", "slice_mm"):
            require(getattr(self.recipe, key) is None, f"its plan chooses the {key}, so the recipe may not")

    def describe(self) -> str:
        return f"Self-configuring {self.dimensions}D U-Net after nnU-Net's rules"

    def advantages(self, profile: Profile) -> tuple[str, ...]:
        return ("planned patch",)

    def plan(self, cases: Sequence[Case], task: Task) -> Plan:
        limits = next(limits for width, limits in LIMITS[self.dimensions].items() if task.profile.width >= width)
        limits = replace(limits, finest_mm=self.recipe.pixel_mm or limits.finest_mm, slices=self.recipe.batch)
        fingerprint = Fingerprint([case.shape for case in cases], [case.spacing for case in cases], task.classes)
        return make_plan(fingerprint, self.dimensions, limits)

    def planned_recipe(self, plan: Plan, profile: Profile) -> Recipe:
        from benchkit.training.recipe import Recipe

        recipe = Recipe.of(self.recipe, profile, self.dimensions)
        preprocessing = replace(recipe.preprocessing, spacing=tuple(plan.spacing))
        return replace(recipe, preprocessing=preprocessing, patch=tuple(plan.patch), batch=plan.batch)

    def network(self, task: Task, plan: Plan | None = None) -> nn.Module:
        from benchkit.baselines.nnunet.network import PlannedUNet

        assert plan is not None, "the network comes from a plan of the training cases"
        return PlannedUNet(plan, task.in_channels, task.classes)

    def fit(self, cases: Sequence[Case], trainer: Trainer) -> None:
        task = self.network_task(trainer.task)
        plan = self.plan(cases, task)
        (trainer.folder / "plan.json").write_text(json.dumps(asdict(plan), indent=1) + "\n")
        self.planned_recipe(plan, task.profile).fit(STAGE, lambda: self.network(task, plan), cases, trainer)

    def load(self, folder: Path, device: torch.device) -> Predictor:
        from benchkit.training.checkpoints import load_weights

        task, plan = self.network_task(Task.load(folder)), Plan(**json.loads((folder / "plan.json").read_bytes()))
        network = load_weights(self.network(task, plan), folder, STAGE, device)
        return self.planned_recipe(plan, task.profile).soft_predictor(network)


NNUNET_2D = NnUNetStyle(dimensions=2)
NNUNET_3D = NnUNetStyle(dimensions=3)
