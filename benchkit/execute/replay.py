"""What makes one row again: as a study, and as a command to read."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchkit.data.cohort.targets import Target
from benchkit.execute.preparation import Prepared
from benchkit.plugins.options import is_local_path, leaves
from benchkit.plugins.row import Row
from benchkit.study.rows import RowRequest
from benchkit.study.study import Study


def replay_of(prepared: Prepared, rows: Sequence[Row], target: Target, together: bool = False) -> Study | None:
    """Several rows are the variants to tune among or, `together`, an ensemble's members.

    None where an option holds a local path in a form that a board cannot name relative to itself.
    """
    if not all(map(_can_be_relocated, rows)):
        return None
    source, profile = prepared.sources[prepared.targets.index(target)], prepared.task.profile
    test_on = () if target is prepared.targets[0] else (source,)
    models = tuple(str(RowRequest.single(row.plugin.spec, row.settings)) for row in rows)
    return replace(
        prepared.study,
        models=("+".join(models),) if together else models,
        # --labels goes to whichever datasets have no map of their own, so it needs the same ones.
        test_on=prepared.study.test_on if prepared.study.labels else test_on,
        folds=None,
        seeds=(0,),
        budget=profile.budget,
        options={},
        tune=len(rows) > 1 and not together,
    )


def _can_be_relocated(row: Row) -> bool:
    files = {str(path) for path in row.files.values()}
    others = [value for name, value in row.settings.items() if name != "recipe" and str(value) not in files]
    return not any(map(is_local_path, leaves(others)))


def command_for(prepared: Prepared, rows: Sequence[Row], target: Target, together: bool = False) -> str:
    """With names where the user gave paths."""
    study, profile, split = prepared.study, prepared.task.profile, prepared.split.kind
    flags = {
        "--models": ("+" if together else ",").join(
            str(RowRequest.single(Path(row.plugin.spec).name, row.changes)) for row in rows
        ),
        "--dataset": prepared.train.dataset.name,
        "--test-on": "" if target is prepared.targets[0] else target.cohort.dataset.name,
        "--profile": profile.name,
        "--budget": str(profile.budget),
        "--split": "FILE" if split == "file" else split,
        "--folds": ",".join(fold.name for fold in prepared.folds),
        "--seeds": ",".join(map(str, study.seeds)),
        "--labels": study.labels,
        "--align": study.align,
        "--channels": ",".join(study.channels),
    }
    switches = {"--tune": len(rows) > 1 and not together, "--deterministic": study.deterministic}
    words = [word for flag, value in flags.items() if value for word in (flag, value)]
    return shlex.join(["benchkit", "run", *words, *(flag for flag, used in switches.items() if used)])
