"""Benchmark prostate MRI segmentation. Every command of the command line is a function here.

Names are imported on first use, so that `benchkit --help` starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from benchkit.api.boards import leaderboard, show, submit
    from benchkit.api.data import check_data, datasets, export_data, fetch, overlap
    from benchkit.api.models import models, predict
    from benchkit.api.running import run, status, sync
    from benchkit.api.scoring import score
    from benchkit.common.errors import InputError
    from benchkit.execute.conformance import check_method
    from benchkit.plugins.method import Method, Prediction, Task, inference_option
    from benchkit.plugins.slices import SliceMethod, from_network

_MODULES = {
    "api.boards": ("leaderboard", "show", "submit"),
    "api.data": ("check_data", "datasets", "export_data", "fetch", "overlap"),
    "api.models": ("models", "predict"),
    "api.running": ("run", "status", "sync"),
    "api.scoring": ("score",),
    "execute.conformance": ("check_method",),
    "common.errors": ("InputError",),
    "plugins.method": ("Method", "Prediction", "Task", "inference_option"),
    "plugins.slices": ("SliceMethod", "from_network"),
}

__all__ = [
    "InputError", "Method", "Prediction", "SliceMethod", "Task", "check_data", "check_method", "datasets",
    "export_data", "fetch", "from_network", "inference_option", "leaderboard", "models", "overlap", "predict",
    "run", "score", "show", "status", "submit", "sync",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"benchkit.{module}"), name)
    raise AttributeError(f"module 'benchkit' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
