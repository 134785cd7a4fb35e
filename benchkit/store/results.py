"""What a board is made from: the scores of one fit on one test set, with their provenance."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from benchkit.common.records import Frozen, Options
from benchkit.data.cohort.published import CaseInfo, DataInfo
from benchkit.study.recipe import RecipeSpec
from benchkit.study.study import Study

if TYPE_CHECKING:
    import pandas as pd


class Training(NamedTuple):
    data: str
    split: str
    split_digest: str
    profile: str
    budget: int


class Conditions(Frozen):
    train: DataInfo
    test: DataInfo
    split: str  # kfold, site, source, file or validation
    split_digest: str
    profile: str
    budget: int
    structures: tuple[str, ...]
    metrics_version: int

    @property
    def training_key(self) -> Training:
        return Training(self.train.digest, self.split, self.split_digest, self.profile, self.budget)

    @property
    def key(self) -> tuple[object, ...]:
        """What rows must share to be ranked together, besides their test cases."""
        return (*self.training_key, self.test.digest, self.structures, self.metrics_version)

    @property
    def in_domain(self) -> bool:
        return self.train.digest == self.test.digest


class Recipes(Frozen):
    own: RecipeSpec
    own_training: bool = False  # the method has its own `fit`, so only the post-processing applies
    study: RecipeSpec
    study_name: str


class Entry(Frozen):
    model: str  # with the options that differ from the defaults
    origin: str = ""  # tells plugins of one name apart
    method: str  # identifies the version, source, options and recipe
    config: str  # that, and the conditions of training
    kind: Literal["trained", "external", "reader"] = "trained"
    conditions: Conditions
    fold: str
    seed: int = 0
    asked: tuple[tuple[str, ...], ...] = ()  # the sets of folds that commands have asked for
    cases: tuple[CaseInfo, ...]  # all that should be scored
    left_out: tuple[str, ...] = ()  # test cases that would have leaked
    train_sites: tuple[str, ...] = ()
    options: Options = {}
    recipes: Recipes | None = None
    member_recipes: tuple[Recipes, ...] = ()  # of an ensemble's members after the first
    chosen: str = ""  # the variant that tuning chose for this fold and seed
    advantages: tuple[str, ...] = ()  # the marks that no recipe shows
    citation: str = ""
    cost: dict[str, float] = {}
    environment: dict[str, str] = {}
    command: str = ""
    replay: Study | None = None  # of this row alone. Its paths are absolute until it is published
    planned_at: float = 0.0
    configs_tried: int = 1


@dataclass(frozen=True, eq=False)
class Record:
    entry: Entry
    scores: "pd.DataFrame"  # CASE_COLUMNS; empty until the job has finished
