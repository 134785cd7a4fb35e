"""The one training loop: budgeted in slices, seeded step by step, and resumable."""

import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchkit.common.atomic import atomic
from benchkit.common.files import digest
from benchkit.plugins.method import Task
from benchkit.training import TRAINER_VERSION, checkpoints, history
from benchkit.training.stage import Optimisation, Stage, schedule

CURVE_POINTS = 100
CHECKPOINT_SECONDS = 60.0
CHECKPOINTS_AT_LEAST = 4


@dataclass
class Trainer:
    task: Task
    folder: Path  # the model's own: what `Method.load` is given
    cache: Path  # shared by all models of a workspace
    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    stages: dict[str, dict[str, Any]] = field(default_factory=dict)  # the cost of each finished stage

    def __post_init__(self) -> None:
        self.task.save(self.folder)
        self._seed("fit", 0)

    def cached(self, key: object, make: Callable[[], np.ndarray]) -> np.ndarray:
        """An array made once for all jobs and memory-mapped. `repr(key)` must cover all it depends on."""
        path = self.cache / "arrays" / f"{digest(TRAINER_VERSION, repr(key))}.npy"
        try:
            return np.load(path, mmap_mode="c")
        except (FileNotFoundError, ValueError, EOFError):
            with atomic(path) as scratch:
                np.save(scratch, make())
            return np.load(path, mmap_mode="c")

    def finished(self, name: str) -> bool:
        """Whether a stage is already trained, so that its data need not be prepared."""
        if record := checkpoints.read_record(checkpoints.weights_path(self.folder, name)):
            self.stages[name] = record
        return record is not None

    def train(self, stage: Stage) -> None:
        """Train a stage to its budget, from its checkpoint if it has one, and save its last weights."""
        if not self.finished(stage.name):
            self._seed(stage.name, 0)
            self._optimise(Optimisation(stage, self.device))
        self._seed(stage.name, -1)  # what follows must not depend on whether the stage was resumed

    def _optimise(self, run: Optimisation) -> None:
        stage = run.stage
        steps = math.ceil((stage.budget or self.task.profile.budget) / stage.slices_per_batch)
        checkpoint = checkpoints.checkpoint_path(self.folder, stage.name)
        curves = self.folder.parent / "history.jsonl"
        done, earlier_seconds = 0, 0.0
        if saved := checkpoints.restore_checkpoint(checkpoint, run):
            done, earlier_seconds = saved["step"], saved["seconds"]
        history.rewind(curves, stage.name, done)
        print(f"Stage {stage.name}: starting at step {done} of {steps}", flush=True)

        started = saved_at = time.monotonic()
        seconds, saved_step, losses = earlier_seconds, done, []
        for step in range(done + 1, steps + 1):
            rate = stage.learning_rate * schedule(step, steps)
            losses.append(run.step(stage.batches(self._seed(stage.name, step)), rate))
            if step % math.ceil(steps / CURVE_POINTS) and step < steps:
                continue
            loss, losses = torch.stack(losses).float().mean().item(), []
            if not math.isfinite(loss):
                raise FloatingPointError(f"the loss of stage {stage.name} is NaN or infinite by step {step}")
            now = time.monotonic()
            seconds = earlier_seconds + now - started
            point = {"stage": stage.name, "step": step, "steps": steps, "loss": loss, "seconds": seconds}
            history.append(curves, point | {"slices": step * stage.slices_per_batch, "learning_rate": rate})
            due = now - saved_at > CHECKPOINT_SECONDS or step - saved_step >= steps / CHECKPOINTS_AT_LEAST
            if due and step < steps:
                checkpoints.save_checkpoint(checkpoint, run, {"step": step, "seconds": seconds})
                saved_at, saved_step = now, step

        self.stages[stage.name] = record = {
            "seconds": seconds,
            "slices": steps * stage.slices_per_batch,
            "parameters": sum(parameter.numel() for parameter in run.network.parameters()),
        }
        checkpoints.save(checkpoints.weights_path(self.folder, stage.name), run.network.state_dict(), record)
        checkpoint.unlink(missing_ok=True)

    def _seed(self, stage: str, step: int) -> np.random.Generator:
        """Every source of randomness restarts at each step, so no generator's state needs saving."""
        seed = int(digest(self.seed, stage, step), 16)
        random.seed(seed)
        np.random.seed(seed % 2**32)
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        return np.random.default_rng(seed)
