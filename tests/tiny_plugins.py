"""Outside plugins that train in a moment. The variable FAULT makes one misbehave, with the same cache keys."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import benchkit


def fault(name):
    if os.environ.get("FAULT") == name:
        os.kill(os.getpid(), signal.SIGKILL)


@dataclass(frozen=True, kw_only=True)
class Tiny(benchkit.SliceMethod):
    learning_rate: float = 0.05
    width: int = 6

    def network(self, task):
        from torch import nn

        return nn.Sequential(
            nn.Conv2d(task.in_channels, self.width, 3, padding=1),
            nn.BatchNorm2d(self.width),
            nn.ReLU(),
            nn.Dropout(0.05),
            nn.Conv2d(self.width, task.classes, 3, padding=1),
        )


@dataclass(frozen=True, kw_only=True)
class Faulty(Tiny):
    def initial_network(self, task):
        network, steps, fsync = self.network(task), [], os.fsync

        def after_forward(module, inputs, output):
            steps.append(None)
            if len(steps) == 13:
                fault("training")
                while (gate := os.environ.get("WAIT_FOR")) and not Path(gate).exists():
                    time.sleep(0.05)
            return output * float("nan") if os.environ.get("FAULT") == "nan" else output

        def half_written(descriptor):
            if os.environ.get("FAULT") == "checkpoint" and len(steps) > 6:
                os.ftruncate(descriptor, 100)
                fault("checkpoint")
            fsync(descriptor)

        os.fsync = half_written
        network.register_forward_hook(after_forward)
        return network

    def diagnose(self, details, reference):
        fault("scoring")
        return {"slices": reference.shape[0]}
