"""The named recipes, and a user's choice of one."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from benchkit.common.errors import unknown
from benchkit.common.files import read_toml
from benchkit.common.records import Frozen, Options
from benchkit.study.profiles import Profile
from benchkit.study.recipe import Augmentation, RecipeSpec, flattened


def _strong(profile: Profile) -> RecipeSpec:
    augmentation = Augmentation(zoom=1.4, elastic=0.04, gamma=1.5, blur=1.0, sharpen=1.0, coil=0.3, remap=0.3)
    if profile.width < 1:  # a narrow network on a short budget underfits with that much
        milder = {"rotation_degrees": 10.0, "zoom": 1.2, "elastic": 0.02, "blur": 0.5, "sharpen": 0.5, "noise": 0.05}
        augmentation = augmentation.model_copy(update=milder)
    return RecipeSpec(
        shading_mm=20,
        batch=profile.batch,
        augmentation=augmentation,
        optimiser="muon",
        learning_rate=4e-3,
        schedule="hold",
        by_certainty=True,
        weight_decay=0.05,
        mirroring=True,
    )


def _basic(profile: Profile) -> RecipeSpec:
    return RecipeSpec(batch=profile.batch)


def _nnunet_style(profile: Profile) -> RecipeSpec:
    recipe = RecipeSpec(
        foreground=1 / 3,
        augmentation=Augmentation(rotation_degrees=30, zoom=1.4, gamma=1.5, blur=1.0, noise=0.15),
        optimiser="muon",
        learning_rate=4e-3,
        weight_decay=0.05,
        mirroring=True,
    )
    if profile.width >= 1:
        return recipe
    # A narrow network underfits with that much augmentation, and its short budget needs more steps.
    mild = Augmentation(zoom=1.2, contrast=1.2, brightness=0.2, gamma=1.3)
    return recipe.model_copy(update={"augmentation": mild, "batch": 8 if profile.width >= 1 / 4 else 12})


def _ladder(profile: Profile) -> RecipeSpec:
    return RecipeSpec(
        enhance=True,
        batch=profile.batch,
        foreground=0.5,
        augmentation=Augmentation(rotation_degrees=10, zoom=1.15, elastic=0.03, noise=0.2),
        loss="dice",
        learning_rate=4e-3,
        weight_decay=0.0,
    )


PRESETS: dict[str, Callable[[Profile], RecipeSpec]] = {
    "strong": _strong,
    "basic": _basic,
    "nnunet-style": _nnunet_style,
    "cdanet-ladder": _ladder,
}
DEFAULT_PRESET = "strong"


class RecipeChoice(Frozen):
    """A preset with changes. A row's name shows `name` in place of the changes, if there is one."""

    preset: str = DEFAULT_PRESET
    changes: Options = {}
    name: str = ""

    @classmethod
    def of(cls, given: str | Path | Mapping[str, JsonValue], folder: Path = Path()) -> Self:
        """From a preset's name, a TOML file, or such a file's table."""
        if isinstance(given, Mapping):
            changes = flattened(given)
            preset, name = str(changes.pop("preset", DEFAULT_PRESET)), str(changes.pop("name", ""))
            if preset not in PRESETS:
                raise unknown("recipe", preset, PRESETS)
            checked = RecipeSpec().changed(changes).flat()
            return cls(preset=preset, changes={key: checked[key] for key in sorted(changes)}, name=name)
        path = folder / Path(given).expanduser()
        if path.suffix.lower() == ".toml":
            return cls.of({"name": path.stem} | read_toml(path))
        return cls.of({"preset": str(given)})

    @property
    def title(self) -> str:
        return self.name or (f"{self.preset}, changed" if self.changes else self.preset)

    def written(self) -> JsonValue:
        """What `of` reads back."""
        if not self.changes and not self.name:
            return self.preset
        named: Options = {"name": self.name} if self.name else {}
        changes = {key: "none" if value is None else value for key, value in self.changes.items()}
        return {**named, "preset": self.preset, **changes}

    def at(self, profile: Profile) -> RecipeSpec:
        return PRESETS[self.preset](profile).changed(self.changes)
