"""What a `dataset.json` says of labels and channels, in MSD's form or nnU-Net's."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchkit.common.errors import InputError, some, unknown
from benchkit.common.files import read_json
from benchkit.data.dataset import Listing
from benchkit.data.labels import LabelMap, structure_named


def read_description(path: Path) -> dict[str, Any]:
    description = read_json(path) if path.is_file() else {}
    if not isinstance(description, dict):
        raise InputError(f'{path} must hold an object, such as {{"labels": {{"pz": 1, "tz": 2}}}}.')
    return description


def described(listing: Listing, description: dict[str, Any], path: Path) -> Listing:
    """The listing with the description's name and label map."""
    listing = replace(listing, name=str(description.get("name") or listing.name))
    try:
        return replace(listing, labels=_label_map(description.get("labels") or {}))
    except InputError as error:
        return replace(listing, unclear_labels=f"{path}: {error} Say what each value is with --labels.")


def _label_map(labels: Any) -> LabelMap | None:
    if not isinstance(labels, dict):
        return LabelMap.parse(str(labels))
    pairs = [(name, key) if key.isdecimal() else (key, name) for key, name in labels.items()]
    values = {str(name): value if isinstance(value, list) else [value] for name, value in pairs}
    named = {name: numbers for name, numbers in values.items() if [str(n) for n in numbers] != ["0"]}
    structures = {structure_named(name) for name in named}
    if structures <= {None}:
        return None
    if None in structures:
        raise InputError(f"not all of {some(named)} are known as the gland or a zone.")
    if {"pz", "tz"} <= structures:  # a region-based dataset also lists their union
        named = {name: numbers for name, numbers in named.items() if structure_named(name) != "gland"}
    by_structure = {structure_named(name): numbers for name, numbers in named.items()}
    for zone, other in (("pz", "tz"), ("tz", "pz")):  # or only the union and one zone
        if set(map(str, by_structure.get(zone, [None]))) < set(map(str, by_structure.get("gland", []))):
            rest = [n for n in by_structure.pop("gland") if str(n) not in map(str, by_structure[zone])]
            named = {str(name): numbers for name, numbers in by_structure.items()} | {other: rest}
    return LabelMap.parse(",".join(f"{name}={'+'.join(map(str, n))}" for name, n in named.items()))


def choose_channels(description: dict[str, Any], wanted: Sequence[str] | None) -> dict[str, int]:
    """Each chosen channel's number. T2 alone is the default, so that a model carries over to other data."""
    names = description.get("channel_names") or description.get("modality") or {"0": "t2"}
    if not isinstance(names, dict) or not all(number.isdecimal() for number in names):
        raise InputError('dataset.json must number its channels, as in {"0": "T2", "1": "ADC"}.')
    available: dict[str, int] = {}
    for number, name in names.items():
        plain = "t2" if len(names) == 1 or "t2" in str(name).lower() else str(name).lower()
        available[f"{plain}-{number}" if plain in available else plain] = int(number)
    for name in wanted or ["t2"]:
        if name not in available:
            raise InputError(f"{unknown('channel', name, available)} Name the ones to use with --channels.")
    return {name: available[name] for name in wanted or ["t2"]}
