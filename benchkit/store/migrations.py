"""Reading the records of this and of every earlier format. Nothing is rewritten on disk."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from benchkit.common.errors import InputError
from benchkit.common.files import read_json
from benchkit.common.records import parse_record
from benchkit.store.records import FORMAT, FitRecord, JobRecord, Versioned

Kind = TypeVar("Kind", bound=Versioned)
Raw = dict[str, Any]

# In format 1 the recipe was code in each method. Any other that took one had `basic`.
RECIPES_IN_FORMAT_1 = {
    **dict.fromkeys(("unet-1", "resunet", "raunet", "cdanet"), "cdanet-ladder"),
    **dict.fromkeys(("nnunet-style-2d", "nnunet-style-3d"), "nnunet-style"),
}


def read_versioned(path: Path, kind: type[Kind]) -> Kind:
    return upgraded(read_json(path), kind, path)


def upgraded(raw: object, kind: type[Kind], path: Path) -> Kind:
    if not isinstance(raw, dict):
        raise InputError(f"{path} is not a file that benchkit wrote.")
    written = raw.get("format", 1)  # fit.json had no format at first
    if written not in range(1, FORMAT + 1):
        raise InputError(f"{path} is in format {written}, and this release reads up to {FORMAT}. Upgrade benchkit.")
    try:
        if written == 1:
            raw = FROM_FORMAT_1.get(kind, dict)(raw) | {"format": 1}
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or is not a file that benchkit wrote: {error!s} is wrong.") from error
    return parse_record(raw, kind, path)


def _job(raw: Raw) -> Raw:
    method = raw["method"]
    recipe = {"recipe": RECIPES_IN_FORMAT_1.get(raw["spec"], "basic")}
    return raw | {"method": method | {"options": recipe | method["options"]}, "trainer": str(raw["trainer"])}


def _fit(raw: Raw) -> Raw:
    return raw | {"files": {name: {"size": size} for name, size in raw["files"].items()}}


FROM_FORMAT_1: dict[type[Versioned], Callable[[Raw], Raw]] = {JobRecord: _job, FitRecord: _fit}
