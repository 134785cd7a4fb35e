"""One unit of work: a fit, and its predictions and scores."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from benchkit.common.records import Options, adapter
from benchkit.data.dataset import Case
from benchkit.metrics import METRICS_VERSION
from benchkit.store.run import RunFolder
from benchkit.study.keys import FitSpec, PredictSpec, ScoreSpec, key


@dataclass(frozen=True)
class Evaluation:
    """A fit's predictions and scores on one test set, under one choice of inference options."""

    name: str  # of its folder of predictions and its file of scores
    fit: str
    options: Options
    cases: tuple[Case, ...]
    classes: tuple[str, ...]

    def predict_key(self, case: Case) -> str:
        return key(PredictSpec(fit=self.fit, options=self.options, scan=case.image_digest))

    def score_key(self, case: Case) -> str:
        prediction, classes = self.predict_key(case), self.classes
        return key(
            ScoreSpec(prediction=prediction, reference=case.digest, classes=classes, metrics_version=METRICS_VERSION)
        )

    def unscored(self, run: RunFolder) -> list[Case]:
        lacking = set(run.unscored(self.name, map(self.score_key, self.cases)))
        return [case for case in self.cases if self.score_key(case) in lacking]


@dataclass(frozen=True, eq=False)
class Job:
    """All that a process on another machine needs."""

    title: str
    folder: Path
    workspace: Path
    spec: str
    fit: FitSpec
    files: dict[str, Path]  # that the options' tokens stand for
    train: tuple[Case, ...]
    evaluations: tuple[Evaluation, ...]

    @property
    def run(self) -> RunFolder:
        return RunFolder(self.folder)

    def is_done(self) -> bool:
        return self.run.is_done((one.name, map(one.score_key, one.cases)) for one in self.evaluations)

    def to_json(self) -> bytes:
        return adapter(Job).dump_json(self)

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        return adapter(cls).validate_json(text)
