"""What makes two fits, two predictions or two scores the same. Stored work is reused only under an equal key."""

from benchkit.common.files import digest
from benchkit.common.records import Frozen, Options
from benchkit.study.profiles import Task


class MethodSpec(Frozen):
    name: str
    version: int
    source: str  # a digest of its modules' syntax
    options: Options  # those that training reads, with the recipe's keys under "recipe."


class FitSpec(Frozen):
    method: MethodSpec
    task: Task
    cases: tuple[str, ...]  # digests of their voxels, spacing and labels
    seed: int
    trainer: str  # a digest of the trainer's syntax
    revision: int = 0  # goes up when a file that the method read has changed
    deterministic: bool = False


class PredictSpec(Frozen):
    fit: str
    options: Options  # those that only prediction reads
    scan: str


class ScoreSpec(Frozen):
    prediction: str
    reference: str
    classes: tuple[str, ...]
    metrics_version: int


def key(spec: MethodSpec | FitSpec | PredictSpec | ScoreSpec) -> str:
    return digest(type(spec).__name__, spec.model_dump(mode="json"))
