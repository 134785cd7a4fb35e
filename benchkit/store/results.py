"""What a board is made from: the scores of one fit on one test set, with their provenance."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict

if TYPE_CHECKING:
    import pandas as pd

CASE_COLUMNS = ["case", "structure", "region", "metric", "value", "status"]


class BoardError(Exception):
    """A source or an option that the user must fix."""


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class DataInfo(Frozen):
    name: str
    digest: str
    cases: int = 0
    synthetic: bool = False
    origin: str = ""
    licence: str = ""
    citation: str = ""
    notes: tuple[str, ...] = ()


class Conditions(Frozen):
    train: DataInfo
    test: DataInfo
    split: str  # kfold, site, file or validation
    split_digest: str
    profile: str
    budget: int
    structures: tuple[str, ...]
    metrics_version: int

    @property
    def training_key(self) -> tuple[Any, ...]:
        return (self.train.digest, self.split, self.split_digest, self.profile, self.budget)

    @property
    def key(self) -> tuple[Any, ...]:
        """What rows must share to be ranked together, besides their test cases."""
        return (*self.training_key, self.test.digest, self.structures, self.metrics_version)

    @property
    def in_domain(self) -> bool:
        return self.train.digest == self.test.digest


class CaseInfo(Frozen):
    case: str
    patient: str
    site: str


class Entry(Frozen):
    model: str  # with the options that differ from the defaults
    method: str  # identifies the version, source and options
    config: str  # that, and the conditions of training
    kind: Literal["trained", "external", "reader"] = "trained"
    conditions: Conditions
    fold: str
    seed: int = 0
    asked: tuple[tuple[str, ...], ...] = ()  # the sets of folds that commands have asked for
    cases: tuple[CaseInfo, ...]  # all that should be scored
    left_out: tuple[str, ...] = ()  # test cases that would have leaked
    train_sites: tuple[str, ...] = ()
    options: dict[str, Any] = {}
    advantages: tuple[str, ...] = ()
    citation: str = ""
    cost: dict[str, float] = {}
    environment: dict[str, str] = {}
    command: str = ""
    planned_at: float = 0.0
    configs_tried: int = 1


@dataclass(frozen=True, eq=False)
class Record:
    entry: Entry
    scores: "pd.DataFrame"  # CASE_COLUMNS; empty until the job has finished
