"""What a user asked to have run."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchkit.data.opening import Reading
from benchkit.plugins.model import Model, assignments
from benchkit.study.profiles import Profile


@dataclass(frozen=True)
class Request:
    models: Sequence[str]
    dataset: str | Path
    profile: Profile
    test_on: Sequence[str | Path] = ()
    split: str = "kfold"
    folds: Sequence[str] | None = None
    seeds: Sequence[int] = (0,)
    validate: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)
    reading: Reading = field(default_factory=Reading)

    def command(self, model: Model, train: str, outside: str, split: str, folds: Sequence[str]) -> str:
        """The command that gives one model's row, with names where the user gave paths."""
        flags = {
            "--models": Path(model.spec).name,
            "--dataset": train,
            "--test-on": outside,
            "--profile": self.profile.name,
            "--budget": str(self.profile.budget),
            "--split": "FILE" if split == "file" else split,
            "--folds": ",".join(folds),
            "--seeds": ",".join(map(str, self.seeds)),
            "--labels": self.reading.labels,
            "--align": self.reading.align,
            "--channels": ",".join(self.reading.channels or ()),
        }
        pairs = [*flags.items(), *(("--set", f"{model.name}.{change}") for change in assignments(model.changes))]
        return shlex.join(["benchkit", "run", *(word for flag, value in pairs if value for word in (flag, value))])
