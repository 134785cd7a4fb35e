"""The real nnunetv2 package beside our trainer: the same fold, network, patch and batch.

It always compares slices a second. With a GPU, or with --race, it also trains each with doubling budgets
and reports the training time of the first whose held-out DSC reaches the target.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import torch
import typer

import benchkit
from benchkit.baselines.nnunet.method import STAGE
from benchkit.baselines.nnunet.network import PlannedUNet
from benchkit.baselines.nnunet.plan import Plan
from benchkit.common.parallel import usable_cores
from benchkit.data.formats.io import write_volume
from benchkit.data.opening import Reading, open_datasets
from benchkit.plugins.registry import find_plugin
from benchkit.plugins.row import Row
from benchkit.study.profiles import get_profile
from benchkit.training.checkpoints import load_weights
from benchkit.training.devices import keep_freed_memory
from benchkit.training.trainer import Trainer

NAME = "Dataset501_Benchkit"
EPOCH_STEPS = 50
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Contest:
    def __init__(self, dataset: str, root: Path, batch: int) -> None:
        self.root, self.raw = root, root / "raw" / NAME
        os.environ.update({f"nnUNet_{name}": str(root / name) for name in ("raw", "preprocessed", "results")})
        os.environ.setdefault("nnUNet_n_proc_DA", str(min(12, usable_cores())))
        benchkit.export_data(dataset, self.raw)
        tool = Path(sys.executable).with_name("nnUNetv2_plan_and_preprocess")
        command = [tool, "-d", "501", "-c", "2d", "-np", "2", "-npfp", "2", "--verify_dataset_integrity"]
        subprocess.run(command, check=True, capture_output=True)
        shutil.copy(self.raw / "splits_final.json", root / "preprocessed" / NAME)

        self.plans = json.loads((root / "preprocessed" / NAME / "nnUNetPlans.json").read_text())
        flat = self.plans["configurations"]["2d"]
        flat["batch_size"] = batch = batch or flat["batch_size"]
        network = flat["architecture"]["arch_kwargs"]
        layers = (network[key] for key in ("features_per_stage", "strides", "kernel_sizes"))
        self.plan = Plan((None, *flat["spacing"]), (), tuple(flat["patch_size"]), batch, *layers)
        (self.data,) = open_datasets([self.raw], Reading())
        self.fold = json.loads((self.raw / "splits_final.json").read_text())[0]

    def their_trainer(self, steps: int):
        from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

        description = json.loads((self.raw / "dataset.json").read_text())
        trainer = nnUNetTrainer(self.plans | {"continue_training": False}, "2d", 0, description, DEVICE)
        trainer.num_iterations_per_epoch = min(steps, EPOCH_STEPS)
        trainer.num_epochs = max(1, steps // EPOCH_STEPS)
        return trainer

    def theirs(self, steps: int, predict: bool) -> tuple[float, Path]:
        """Times its training steps alone, without its validation and checkpoints."""
        torch.set_num_threads(usable_cores() if DEVICE.type == "cpu" else 1)  # as nnUNetv2_train does
        with contextlib.redirect_stdout(sys.stderr):
            trainer = self.their_trainer(steps)
            trainer.on_train_start()
            trainer.train_step(next(trainer.dataloader_train))
            started = time.perf_counter()
            for epoch in range(trainer.num_epochs):
                trainer.current_epoch = epoch
                trainer.on_train_epoch_start()
                for _ in range(trainer.num_iterations_per_epoch):
                    trainer.train_step(next(trainer.dataloader_train))
            seconds = time.perf_counter() - started
            trainer.on_train_end()
            if predict:
                trainer.perform_actual_validation()
        return seconds, Path(trainer.output_folder, "validation")

    def ours(self, steps: int, predict: bool) -> tuple[float, Path]:
        keep_freed_memory()
        folder = Path(tempfile.mkdtemp(dir=self.root))
        profile = replace(get_profile("full"), budget=steps * self.plan.batch)
        task = benchkit.Task(profile, self.data.channels, self.data.labels.classes)
        trainer, recipe = (
            Trainer(task, folder / "model", self.root, device=DEVICE),
            Row.of(find_plugin("nnunet-style-2d"), profile).method.planned_recipe(self.plan, profile),
        )

        def network():
            return PlannedUNet(self.plan, task.in_channels, task.classes)

        recipe.fit(STAGE, network, [case for case in self.data.cases if case.id in self.fold["train"]], trainer)
        predictor = recipe.predictor(load_weights(network(), trainer.folder, STAGE, DEVICE))
        for case in (case for case in self.data.cases if predict and case.id in self.fold["val"]):
            scan = case.read_scan()
            write_volume(scan.with_array(predictor(scan)), folder / f"{case.id}.nii.gz")
        return trainer.stages[STAGE].seconds, folder

    def dsc(self, masks: Path) -> float:
        scores = benchkit.score(masks, self.raw / "labelsTr")
        return scores.query("structure == 'gland' and region == 'whole' and metric == 'dsc'")["value"].mean()


def main(
    dataset: str = "promise12",
    batch: int = 0 if DEVICE.type == "cuda" else 4,
    steps: int = 200 if DEVICE.type == "cuda" else 30,
    race: bool = DEVICE.type == "cuda",
    target: float = 0.88,
    doublings: int = 8,
) -> None:
    """A batch of 0 keeps the one in nnU-Net's plan."""
    with tempfile.TemporaryDirectory() as root:
        contest = Contest(dataset, Path(root), batch)
        plan, tools = contest.plan, {"nnunetv2": contest.theirs, "benchkit": contest.ours}
        speeds = {name: steps * plan.batch / train(steps, False)[0] for name, train in tools.items()}
        print(f"On {DEVICE}, patch {plan.patch}, batch {plan.batch}, channels {plan.channels}:")
        print(*(f"{name} {speed:.1f} slices/s," for name, speed in speeds.items()), end=" ")
        print(f"a ratio of {speeds['benchkit'] / speeds['nnunetv2']:.2f}")
        for name, train in tools.items() if race else ():
            for doubling in range(doublings):
                seconds, masks = train(steps * 2**doubling, True)
                reached = (dsc := contest.dsc(masks)) >= target
                print(f"{name}: DSC {dsc:.3f} after {seconds:.0f} s, {'at' if reached else 'short of'} {target}")
                if reached:
                    break


if __name__ == "__main__":
    typer.run(main)
