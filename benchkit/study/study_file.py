"""Study files: one study, or several `[[study]]` tables that share the keys above them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from pathlib import Path

import tomli_w

from benchkit.common.errors import InputError
from benchkit.common.files import read_toml
from benchkit.common.progress import say
from benchkit.study.presets import RecipeChoice
from benchkit.study.study import Study, dotted

NOT_REPLAYABLE = "not_replayable"
ABOUT_THE_MACHINE = ("workspace", "data_dir", "devices", "slurm", "dry_run", "mlflow")


def read_studies(path: Path, overrides: Mapping[str, object], datasets: Collection[str]) -> list[Study]:
    """The file's paths are relative to the file, and those of `overrides` to the working folder."""
    shared = read_toml(path)
    for row in shared.pop(NOT_REPLAYABLE, ()):
        say(f"Not replayable: {row}")
    tables = shared.pop("study", [{}])
    if isinstance(tables, dict):
        tables = [tables]
    try:
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise InputError("write each study as a [[study]] table.")
        if not tables:
            raise InputError("it has no study to run.")
        return [_study([shared, table], path.absolute().parent, overrides, datasets) for table in tables]
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _study(
    tables: Sequence[Mapping[str, object]], folder: Path, overrides: Mapping[str, object], datasets: Collection[str]
) -> Study:
    written = _merged([_spelled_as_arguments(table) for table in tables])
    for key in written.keys() & set(ABOUT_THE_MACHINE):
        raise InputError(f"{key} says where or how to run, and changes no result. Give it as a flag.")
    if isinstance(recipe := written.get("recipe"), str):
        written["recipe"] = RecipeChoice.of(recipe, folder)
    given = {name: value for name, value in overrides.items() if value is not None}
    own = Study.of(given | written).anchored(folder, datasets)
    return Study.of(_merged([{key: getattr(own, key) for key in written}, given])).anchored(Path.cwd(), datasets)


def _spelled_as_arguments(table: Mapping[str, object]) -> dict[str, object]:
    """A key may be spelled like its flag."""
    spelled = {"options" if key == "set" else key.replace("-", "_"): value for key, value in table.items()}
    if len(spelled) < len(table):
        raise InputError("one key is given twice, in two spellings.")
    return spelled


def _merged(layers: Sequence[Mapping[str, object]]) -> dict[str, object]:
    """Later layers replace the keys of earlier ones, but add to their options."""
    merged: dict[str, object] = {}
    for layer in layers:
        earlier, later = merged.get("options"), layer.get("options")
        merged |= layer
        if isinstance(earlier, Mapping) and isinstance(later, Mapping):
            kept = {key: value for key, value in dotted(earlier).items() if key not in dotted(later)}
            merged["options"] = kept | dotted(later)
    return merged


def study_text(studies: Sequence[Study], not_replayable: Sequence[str]) -> str:
    defaults = Study(models=(), dataset="")
    tables = [
        {
            key: value.written() if isinstance(value, RecipeChoice) else value
            for key in (option.name for option in fields(Study))
            if (value := getattr(study, key)) != getattr(defaults, key)
        }
        for study in studies
    ]
    heading = "# Replay this board with `benchkit run study.toml`. Paths are relative to this file.\n\n"
    return heading + tomli_w.dumps(
        ({NOT_REPLAYABLE: list(not_replayable)} if not_replayable else {}) | {"study": tables}
    )
