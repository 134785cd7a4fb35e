"""One unit of work, and where its results lie."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

from benchkit.common.files import digest, file_digest, read_cached, safe_name
from benchkit.data.dataset import Case
from benchkit.metrics import METRICS_VERSION
from benchkit.plugins.method import Task
from benchkit.store.workspace import RunFolder


@dataclass(frozen=True)
class Evaluation:
    """A fit's predictions and scores on one test set, under one choice of inference options."""

    name: str  # of its folder of predictions and its file of scores
    predictor: str  # the fit key and the inference options, as one digest
    cases: tuple[Case, ...]
    classes: tuple[str, ...]

    def predict_key(self, case: Case) -> str:
        return digest(self.predictor, case.image_digest)

    def score_id(self, case: Case) -> str:
        """A score under this id is valid while the prediction has the digest stored with it."""
        return digest(self.predict_key(case), case.digest, self.classes, METRICS_VERSION)

    def stored_prediction(self, run: RunFolder, case: Case) -> dict[str, Any] | None:
        """The record beside a mask, if the mask is intact and is what this evaluation would predict."""
        path = mask_path(run, self.name, case)
        record = read_cached(sidecar(path))
        if record and record["key"] == self.predict_key(case) and path.exists():
            return record if record["digest"] == file_digest(path) else None
        return None

    def unscored(self, run: RunFolder) -> list[Case]:
        scored = run.read_scores(self.name)
        return [
            case
            for case in self.cases
            if not (record := self.stored_prediction(run, case))
            or scored.get(self.score_id(case), {}).get("prediction") != record["digest"]
        ]


@dataclass(frozen=True, eq=False)
class Job:
    """All that a process on another machine needs to fit, predict and score."""

    title: str
    folder: Path
    cache: Path
    spec: str
    settings: dict[str, Any]
    config: str
    task: Task
    seed: int
    train: tuple[Case, ...]
    evaluations: tuple[Evaluation, ...]

    @property
    def run(self) -> RunFolder:
        return RunFolder(self.folder)

    def is_done(self) -> bool:
        return self.run.is_fitted() and not any(evaluation.unscored(self.run) for evaluation in self.evaluations)

    def to_json(self) -> bytes:
        return TypeAdapter(Job).dump_json(self)

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        return TypeAdapter(cls).validate_json(text)


def mask_path(run: RunFolder, evaluation: str, case: Case) -> Path:
    return run.predictions / evaluation / f"{safe_name(case.id)}.nii.gz"


def sidecar(mask: Path) -> Path:
    return mask.with_name(mask.name.removesuffix(".nii.gz") + ".json")
