"""The nnU-Net-style plugins: plan from the training cases, then train what the plan says."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from benchkit.baselines.nnunet.plan import Fingerprint, Limits, Plan, make_plan
from benchkit.common.files import read_json, write_json
from benchkit.plugins.method import Method, Predictor, Task, inference_option, require
from benchkit.study.profiles import Profile

if TYPE_CHECKING:
    import torch

    from benchkit.data.dataset import Case
    from benchkit.training.recipe import Recipe
    from benchkit.training.trainer import Trainer

STAGE = "segmenter"
# The budget is in slices, so a larger batch means fewer steps: small profiles cap it.
LIMITS = {
    ("quick", 2): Limits(memory=0.0012, width=8, finest_mm=2.5, max_batch=12),
    ("quick", 3): Limits(memory=0.004, width=8, finest_mm=3.0, max_batch=2),
    ("cpu", 2): Limits(memory=0.022, width=16, finest_mm=1.4, max_batch=8),
    ("cpu", 3): Limits(memory=0.04, width=16, finest_mm=2.0, max_batch=2),
}


@dataclass(frozen=True, kw_only=True)
class NnUNetStyle(Method):
    citation = "after Isensee et al. 2021, doi:10.1038/s41592-020-01008-z"

    dimensions: int = 2
    learning_rate: float = 4e-3
    muon: bool = True  # under AdamW alone, instance-normed networks learn too slowly for these budgets
    mirroring: bool = inference_option(True)

    def __post_init__(self) -> None:
        require(self.dimensions in (2, 3), "dimensions must be 2 or 3")
        require(self.learning_rate > 0, "learning_rate must be positive")

    def describe(self) -> str:
        return f"Self-configuring {self.dimensions}D U-Net after nnU-Net's rules"

    def advantages(self, profile: Profile) -> tuple[str, ...]:
        return ("mirroring",) * self.mirroring + ("Muon",) * self.muon

    def plan(self, cases: Sequence[Case], task: Task) -> Plan:
        fingerprint = Fingerprint([case.shape for case in cases], [case.spacing for case in cases], task.classes)
        return make_plan(fingerprint, self.dimensions, LIMITS.get((task.profile.name, self.dimensions), Limits()))

    def recipe(self, plan: Plan, profile: Profile) -> Recipe:
        from benchkit.baselines.nnunet.network import deep_supervision
        from benchkit.training.augmentation import Augmentation
        from benchkit.training.preprocessing import Preprocessing
        from benchkit.training.recipe import Recipe

        if profile.name == "full":
            augmentation = Augmentation(rotation_degrees=30, zoom=1.4, gamma=1.5, blur=1.0, noise=0.15)
        else:  # a short budget underfits with that much
            augmentation = Augmentation(zoom=1.2, contrast=1.2, brightness=0.2, gamma=1.3)
        return Recipe(
            Preprocessing(tuple(plan.spacing)),
            tuple(plan.patch),
            plan.batch,
            self.learning_rate,
            augmentation=augmentation,
            weight_decay=0.05,
            muon=self.muon,
            foreground=1 / 3,
            loss=deep_supervision,
            mirror_axes=(-1,) if self.mirroring else (),
        )

    def fit(self, cases: Sequence[Case], trainer: Trainer) -> None:
        from benchkit.baselines.nnunet.network import PlannedUNet

        task = trainer.task
        plan = self.plan(cases, task)
        write_json(trainer.folder / "plan.json", asdict(plan))
        recipe = self.recipe(plan, task.profile)
        recipe.fit(STAGE, lambda: PlannedUNet(plan, task.in_channels, task.classes), cases, trainer)

    def load(self, folder: Path, device: torch.device) -> Predictor:
        from benchkit.baselines.nnunet.network import PlannedUNet
        from benchkit.training.checkpoints import load_weights

        task, plan = Task.load(folder), Plan(**read_json(folder / "plan.json"))
        network = PlannedUNet(plan, task.in_channels, task.classes)
        return self.recipe(plan, task.profile).predictor(load_weights(network, folder, STAGE, device))


NNUNET_2D = NnUNetStyle(dimensions=2)
NNUNET_3D = NnUNetStyle(dimensions=3)
