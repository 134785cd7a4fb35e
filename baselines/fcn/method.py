"""FCN as a plugin."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from benchkit import SliceMethod, Task

if TYPE_CHECKING:
    from torch import nn

PAPER_WIDTH = 64


@dataclass(frozen=True, kw_only=True)
class FcnMethod(SliceMethod):
    """FCN-8s on a VGG-16 encoder"""

    citation = "Long et al. 2015, doi:10.1109/CVPR.2015.7298965"

    def network(self, task: Task) -> nn.Module:
        from benchkit.baselines.fcn.network import FCN8s

        return FCN8s(task.in_channels, task.classes, task.profile.channels(PAPER_WIDTH))


FCN = FcnMethod()
