"""The contract that every model fulfils. Importing it does not import torch."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from benchkit.common.files import read_json, write_json
from benchkit.study.profiles import Profile

if TYPE_CHECKING:
    import numpy as np
    import torch
    from matplotlib.figure import Figure

    from benchkit.data.dataset import Case
    from benchkit.data.volume import Volume
    from benchkit.training.trainer import Trainer


class Prediction(NamedTuple):
    """A label map on the scan's grid, with JSON values for the method's `diagnose` and `draw`."""

    labels: np.ndarray
    details: Mapping[str, Any]


Predictor = Callable[["Volume"], "np.ndarray | Prediction"]


@dataclass(frozen=True)
class Task:
    """What a method is trained for. The trainer saves it in the model's folder."""

    profile: Profile
    channels: tuple[str, ...]
    structures: tuple[str, ...]

    @property
    def in_channels(self) -> int:
        return len(self.channels)

    @property
    def classes(self) -> int:
        """Including the background."""
        return len(self.structures) + 1

    def save(self, folder: Path) -> None:
        write_json(folder / "task.json", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = read_json(folder / "task.json")
        return cls(Profile(**saved["profile"]), tuple(saved["channels"]), tuple(saved["structures"]))


def inference_option(default: Any) -> Any:
    """A field that `fit` does not read, so that changing it reuses the trained weights."""
    return field(default=default, metadata={"inference": True})


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """A way to segment. Its fields are its options; a `Path` field counts by the file's content."""

    version: ClassVar[int] = 1
    citation: ClassVar[str] = ""

    largest_component: bool = inference_option(True)

    @abstractmethod
    def fit(self, cases: Sequence[Case], trainer: Trainer) -> None:
        """Train through `trainer`, keeping whatever `load` needs in `trainer.folder`."""

    @abstractmethod
    def load(self, folder: Path, device: torch.device) -> Predictor:
        """A function from a scan to its label map."""

    def describe(self) -> str:
        return (type(self).__doc__ or "").strip().partition("\n")[0]

    def advantages(self, profile: Profile) -> tuple[str, ...]:
        """What the board should mark on this row, such as "pretrained" or "mirroring"."""
        return ()

    def prepare(self, profile: Profile) -> None:
        """Fetch what training needs, before any job starts. Raise `InputError` if it cannot be had."""
        return

    def diagnose(self, details: Mapping[str, Any], reference: Volume) -> dict[str, float]:
        """The method's own figures for a case. Runs after prediction, so it may see the labels."""
        return {}

    def draw(self, details: Mapping[str, Any], scan: Volume, prediction: Volume, reference: Volume) -> Figure | None:
        """A picture of how a case was segmented. None leaves it to plain contours."""
        return None


def require(condition: bool, message: str) -> None:
    """For checking options in `__post_init__`: the message reaches the user before any work starts."""
    if not condition:
        raise ValueError(message)
