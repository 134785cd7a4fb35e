"""Finding finished runs, and the code that they were trained with."""

from pathlib import Path

from benchkit.common.errors import InputError, some
from benchkit.common.files import digest
from benchkit.plugins.model import Model
from benchkit.plugins.registry import find_model
from benchkit.plugins.trust import is_trusted
from benchkit.store.workspace import RunFolder


def find_runs(path: Path) -> list[RunFolder]:
    """The run at `path`, or the finished folds below it if they are all of one model."""
    if (path / "job.json").is_file():
        runs = [RunFolder(path)]
    else:
        below = [RunFolder(job.parent) for depth in ("*", "*/*") for job in sorted(path.glob(f"{depth}/job.json"))]
        runs = [run for run in below if not run.description().get("validation")]
    runs = [run for run in runs if run.is_fitted()]
    if not runs:
        raise InputError(f"{path} holds no finished run. Give a folder such as runs/unet/promise12.")
    descriptions = [run.description() for run in runs]
    kinds = {digest(about["method"], about["task"], about["train_set"]) for about in descriptions}
    if len(kinds) > 1 or len({(about["fold"], about["seed"]) for about in descriptions}) < len(runs):
        raise InputError(
            f"{path} holds runs with different options, profiles or data: {some(run.path.name for run in runs)}. "
            "Give one of them, or a folder with only those to combine."
        )
    return runs


def stored_model(run: RunFolder, spec: str | None = None) -> Model:
    """A run names its method, but a stranger's run must not choose what gets imported."""
    about = run.description()
    if spec is None and not is_trusted(about["spec"]):
        raise InputError(
            f"{run.path} was trained with {about['spec']}, which is not installed. "
            "If you trust that code, say where it is with --model FILE.py:NAME."
        )
    model, trained = find_model(spec or about["spec"]), about["method"]
    if model.source != trained["source"] or (spec and model.name != trained["name"]):
        raise InputError(f"{model.spec} is not the code that {run.path} was trained with. Restore it, or retrain.")
    if trained["version"] > model.method.version:
        raise InputError(f"{run.path} was trained with a later version of {model.name}. Upgrade benchkit.")
    changed = {name: value for name, value in trained["options"].items() if value != model.options.get(name)}
    return model.configured({name: value for name, value in changed.items() if not str(value).startswith("file:")})
