"""All that decides a board's numbers, as one validated value."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Self

from pydantic import JsonValue, ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python

from benchkit.common.errors import InputError, unknown
from benchkit.common.records import Options, adapter
from benchkit.study.presets import RecipeChoice
from benchkit.study.profiles import get_profile
from benchkit.study.recipe import flattened
from benchkit.study.rows import RowRequest, members, split_outside_brackets

LISTS = ("models", "test_on", "folds", "seeds", "channels")
SPLITS = ("kfold", "site", "source")


@dataclass(frozen=True, kw_only=True)
class Study:
    """Its fields are the keys of a study file, and the arguments of `benchkit.run`."""

    models: tuple[str, ...]
    dataset: str
    test_on: tuple[str, ...] = ()
    split: str = "kfold"
    folds: tuple[str, ...] | None = None
    seeds: tuple[int, ...] = (0,)
    profile: str | None = None
    budget: int | None = None
    recipe: RecipeChoice | None = None
    options: Options = field(default_factory=dict)
    validate: bool = False
    tune: bool = False
    deterministic: bool = False
    labels: str | None = None
    align: str | None = None
    channels: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: Mapping[str, object]) -> Self:
        """From values as they are typed, or as they are passed from Python."""
        known = [option.name for option in fields(cls)]
        values = {name: value for name, value in given.items() if value is not None}
        for name in values.keys() - known:
            raise unknown("study key", name, known)
        for name in ("models", "dataset"):
            if values.get(name, "") == "":
                raise InputError(f"A study needs its {name}. Give --{name}, or a study file that has `{name}`.")
        values |= {name: as_list(values[name]) for name in LISTS if name in values}
        if not all(seed.isdecimal() for seed in as_list(values.get("seeds", 0)) or [""]):
            raise InputError("--seeds takes whole numbers from 0, as in 0,1.")
        if isinstance(recipe := values.get("recipe"), str | Path | Mapping):
            values["recipe"] = RecipeChoice.of(recipe)
        try:
            plain = to_jsonable_python(values, fallback=_plain_number)
            study = adapter(cls).validate_python(plain)
        except PydanticSerializationError as error:
            raise InputError(f"A study holds only numbers, text, paths and lists: {error}") from error
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{first['loc'][0]} = {first['input']}: {first['msg']}.") from error
        rows = tuple("+".join(map(str, members(text))) for text in study.models)
        study = replace(study, models=rows, seeds=tuple(dict.fromkeys(study.seeds)), options=dotted(study.options))
        study.check()
        return study

    def check(self) -> None:
        get_profile(self.profile or "cpu", self.budget)
        if self.validate and self.test_on:
            raise InputError("--validate is for tuning, so it does not look at other test sets. Drop --test-on.")
        if self.validate and self.tune:
            raise InputError("--tune validates each variant itself. Drop --validate, or drop --tune to only look.")

    def anchored(self, folder: Path, datasets: Collection[str]) -> Self:
        """With each path that is relative to `folder` made absolute. `datasets` are names, and no paths."""

        def absolute(path: str) -> str:
            return os.path.abspath(folder / Path(path).expanduser())  # noqa: PTH100 (resolving would follow links)

        def data(text: str) -> str:
            is_path = "/" in text or Path(text).suffix or (text and os.path.exists(absolute(text)))  # noqa: PTH110
            return absolute(text) if is_path and text.lower() not in (*datasets, *SPLITS) else text

        def plugin(target: str) -> str:
            package = folder / target.partition(".")[0]
            is_here = target.endswith(".py") or "/" in target or package.is_dir() or Path(f"{package}.py").is_file()
            return absolute(target) if is_here else target

        def option(text: str) -> str:
            # Only the method knows which options are paths, and from the working folder it finds them itself.
            is_file = "." in text and "\0" not in text and os.path.isfile(absolute(text))  # noqa: PTH113
            return absolute(text) if is_file and folder.absolute() != Path.cwd() else text

        return self._with_paths(data, plugin, option)

    def relocated(self, move: Callable[[Path], str]) -> Self:
        """With `move` applied to each absolute path."""

        def moved(text: str) -> str:
            return move(Path(text)) if text.startswith("/") else text

        return self._with_paths(moved, moved, moved)

    def _with_paths(
        self, data: Callable[[str], str], plugin: Callable[[str], str], option: Callable[[str], str]
    ) -> Self:
        def row(request: RowRequest) -> str:
            target, colon, name = request.model.rpartition(":")
            choices = {key: tuple(map(option, values)) for key, values in request.choices.items()}
            return str(RowRequest(f"{plugin(target)}:{name}" if colon else name, choices))

        return replace(
            self,
            models=tuple("+".join(map(row, members(text))) for text in self.models),
            dataset=data(self.dataset),
            test_on=tuple(map(data, self.test_on)),
            split=data(self.split),
            options={key: option(value) if isinstance(value, str) else value for key, value in self.options.items()},
        )


def as_list(names: object) -> list[str]:
    """A list, or text with commas as on the command line. A path that exists is never split."""
    if isinstance(names, str) and not os.path.exists(names):  # noqa: PTH110 (Path's raises on long text)
        return split_outside_brackets(names, ",")
    if isinstance(names, Collection) and not isinstance(names, str):
        return list(map(str, names))
    return [] if names is None else [str(names)]


def dotted(options: Mapping[str, JsonValue]) -> Options:
    """TOML reads `unet.width = 8` as a table in a table. An option's own value may be a table too."""
    flat: Options = {}
    for key, value in options.items():
        if isinstance(value, dict) and "." not in key:
            flat |= dotted({f"{key}.{option}": inner for option, inner in value.items()})
        elif isinstance(value, dict) and "recipe" in key.split(".")[1:]:
            flat |= flattened({key: value})
        else:
            flat[key] = value
    return flat


def _plain_number(value: object) -> object:
    if not hasattr(value, "tolist"):  # as numpy's numbers and arrays have
        raise PydanticSerializationError(f"not a {type(value).__name__}")
    return value.tolist()
