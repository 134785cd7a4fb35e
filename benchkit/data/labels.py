"""What the numbers in a mask mean."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from benchkit.common.errors import InputError, some, unknown
from benchkit.data.volume import bounding_box

GLAND = ("gland",)
ZONES = ("pz", "tz")
UNNAMED = ("label1", "label2")
SYNONYMS = {
    "background": ("background", "bg"),
    "ignore": ("ignore", "ignored"),
    "gland": ("gland", "prostate", "prostategland", "wholegland", "wg"),
    "pz": ("pz", "peripheral", "peripheralzone"),
    "tz": ("tz", "transition", "transitionzone", "transitionalzone", "cg", "centralgland"),
    "label1": ("label1",),
    "label2": ("label2",),
}


def structure_named(name: str) -> str | None:
    plain = "".join(filter(str.isalnum, name.lower()))
    return next((structure for structure, names in SYNONYMS.items() if plain in names), None)


@dataclass(frozen=True)
class LabelMap:
    """File values for each class. Inside benchkit, class i of `classes` always has the value i + 1."""

    classes: tuple[str, ...]
    values: tuple[tuple[int, ...], ...]
    background: tuple[int, ...] = ()
    ignored: tuple[int, ...] = ()  # nobody labelled these voxels; they are background only away from the gland

    @classmethod
    def parse(cls, text: str) -> Self:
        """From `pz=1,tz=2+3,background=4`, where the background may also be `rest`."""
        declared: dict[str, tuple[int, ...]] = {}
        takes_rest = False
        for item in filter(str.strip, text.split(",")):
            name, _, numbers = item.partition("=")
            structure = structure_named(name)
            if structure is None:
                raise unknown("label name", name.strip(), ["gland", *ZONES, "background"])
            if structure == "background" and numbers.strip().lower() == "rest":
                takes_rest = True
                continue
            if not all(n.strip().isdecimal() and int(n) <= 255 for n in numbers.split("+")):
                raise InputError(f"Labels '{text}': write values from 0 to 255, as in pz=1,tz=2+3.")
            declared[structure] = declared.get(structure, ()) + tuple(map(int, numbers.split("+")))
        background = tuple(value for value in declared.pop("background", ()) if value)
        ignored = declared.pop("ignore", ())
        classes = tuple(sorted(declared))
        used = [0, *background, *ignored, *(value for values in declared.values() for value in values)]
        if len(used) != len(set(used)):
            raise InputError(f"Labels '{text}' give one value two meanings; 0 is always background.")
        if classes not in (GLAND, ZONES, UNNAMED):
            raise InputError(f"Labels '{text}' must name either gland, or both pz and tz.")
        if takes_rest:
            background = tuple(sorted({*background, *range(256)} - ({*used} - {*background})))
        return cls(classes, tuple(declared[name] for name in classes), background, ignored)

    @classmethod
    def infer(cls, value_sets: Iterable[Collection[int]]) -> Self:
        """For masks that nobody described. Which zone is which is never guessed."""
        if any(2 in values for values in value_sets):
            return cls(UNNAMED, ((1,), (2,)))
        return cls(GLAND, ((1, 255),))

    def __str__(self) -> str:
        parts = [*zip(self.classes, self.values, strict=True), ("ignore", self.ignored)]
        words = [f"{name}={'+'.join(map(str, values))}" for name, values in parts if values]
        rest = "rest" if self.covers(range(1, 256)) else "+".join(map(str, self.background))
        return ",".join([*words, f"background={rest}"] if self.background else words)

    def covers(self, values: Collection[int]) -> bool:
        return set(values) <= {*self.background, *self.ignored, *(value for group in self.values for value in group)}

    def check(self, values: Collection[int], path: Path, option: str = "--labels") -> None:
        if not self.covers(values) or {1, 255} <= set(values) <= set(self.values[0]):
            raise InputError(
                f"{path} holds the values {some(sorted(values))}, but the labels are {self}. "
                f"Declare every value with {option}, as in pz=1,tz=2+3,background=4. "
                f"To drop the others, write {replace(self, background=())},background=rest."
            )

    def apply(self, array: np.ndarray) -> np.ndarray:
        table = np.zeros(256, np.uint8)
        for index, values in enumerate(self.values, 1):
            table[list(values)] = index
        mapped = np.zeros(array.shape, np.uint8)
        if box := bounding_box(array):
            mapped[box] = table[array[box]]
        return mapped


NAMED_ZONES = LabelMap(ZONES, ((1,), (2,)))  # how segments with known names are numbered


def is_binary(values: Collection[int]) -> bool:
    return set(values) in ({1}, {255})


def fitting_map(
    declared: LabelMap | None, value_sets: Sequence[Collection[int]], named_zones: bool = False
) -> LabelMap:
    """The declared map, unless it has zones while several masks are all binary: those are glands."""
    filled = [values for values in value_sets if values]
    are_glands = all(map(is_binary, filled)) and (len(filled) > 1 or [*map(set, filled)] == [{255}])
    if declared is None or (declared.classes != GLAND and are_glands and not named_zones):
        return NAMED_ZONES if declared is None and named_zones else LabelMap.infer(filled)
    return declared
