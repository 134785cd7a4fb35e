"""How a network is trained and applied, as plain data."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, JsonValue, PositiveFloat, PositiveInt, ValidationError

from benchkit.common.errors import InputError, unknown
from benchkit.common.records import Frozen, Options

Share = Annotated[float, Field(ge=0, le=1)]
Factor = Annotated[float, Field(ge=1, le=4)]
Strength = Annotated[float, Field(ge=0, le=4)]
APPLIED_AFTER_TRAINING = (
    "mirroring",
    "whole_scan",
    "largest_component",
    "by_certainty",
)  # changing one reuses the weights


class _Strict(Frozen):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Augmentation(_Strict):
    """Each strength is the limit of a uniform draw. Geometry is in-plane, and left and right are always flipped.

    Args:
        rotation_degrees: The largest turn.
        zoom: The largest factor, in or out.
        elastic: The largest displacement, as a share of the patch's side.
        flip_front_back: Whether front and back are flipped too.
        contrast: The largest factor on the intensities.
        brightness: The largest shift, in standard deviations.
        bias_field: The strength of a smooth gradient, as a receiver coil casts.
        gamma: The largest exponent.
        blur: The largest weight of a 3×3 mean.
        sharpen: The largest weight with which it is taken away instead.
        coil: The share of patches that get a bright spot behind their centre, as an endorectal coil casts.
        remap: The share of patches whose grey levels go through a random curve, which need not keep their order.
        noise: The largest standard deviation of added noise.
    """

    rotation_degrees: Annotated[float, Field(ge=0, le=180)] = 15.0
    zoom: Factor = 1.25
    elastic: Share = 0.0
    flip_front_back: bool = False
    contrast: Factor = 1.35
    brightness: Strength = 0.3
    bias_field: Strength = 0.2
    gamma: Factor = 1.0
    blur: Share = 0.0
    sharpen: Share = 0.0
    coil: Share = 0.0
    remap: Share = 0.0
    noise: Strength = 0.1


class RecipeSpec(_Strict):
    """The keys of a recipe. The defaults are those of the preset `basic`.

    Args:
        pixel_mm: The in-plane spacing. Default: the profile's.
        slice_mm: The spacing between slices. Default: each scan's own.
        shading_mm: If positive, each scan is first divided by its own Gaussian blur of this standard deviation.
        clip_percent: The share of the brightest voxels that is clipped before each scan is z-scored.
        enhance: Whether each slice then gets CLAHE and curvature-flow smoothing.
        context: Slices on each side that arrive as extra input channels.
        patch: The side of a training patch, in pixels. Default: the profile's.
        depth: The slices in a 3D network's patch. Default: 16, or a quarter of the patch's side if that is less.
        batch: Slices in an optimiser step. A 3D network gets as many patches as hold them, and at least two.
        foreground: The share of patches that lie around the gland.
        augmentation: The strength of each augmentation.
        loss: Batch Dice plus cross-entropy, or Dice alone.
        optimiser: AdamW, or Muon for the hidden layers.
        learning_rate: The peak of the schedule.
        schedule: After a short warm-up: a cosine fall, or a hold until halfway and then a linear fall.
        weight_decay: Decoupled. Zero gives plain Adam.
        mirroring: Whether prediction averages the scan and its left-right mirror image.
        whole_scan: Whether prediction takes whole slices at once, and not a sliding window. It is faster, and suits
            a convolutional network with batch norm.
        largest_component: Whether only the gland's largest connected part is kept.
        by_certainty: Whether a part's size counts only as far as the network is sure of it, so that a large and
            doubtful look-alike does not win.
    """

    pixel_mm: Annotated[float, Field(ge=0.1, le=20)] | None = None
    slice_mm: Annotated[float, Field(ge=0.1, le=20)] | None = None
    shading_mm: Annotated[float, Field(ge=0, le=200)] = 0.0
    clip_percent: Annotated[float, Field(ge=0, lt=50)] = 0.5
    enhance: bool = False
    context: Annotated[int, Field(ge=0, le=8)] = 0
    patch: Annotated[int, Field(ge=8, le=2048)] | None = None
    depth: Annotated[int, Field(ge=1, le=512)] | None = None
    batch: PositiveInt | None = None
    foreground: Share = 0.7
    augmentation: Augmentation = Augmentation()
    loss: Literal["dice_ce", "dice"] = "dice_ce"
    optimiser: Literal["adamw", "muon"] = "adamw"
    learning_rate: PositiveFloat = 3e-3
    schedule: Literal["cosine", "hold"] = "cosine"
    weight_decay: Annotated[float, Field(ge=0)] = 0.01
    mirroring: bool = False
    whole_scan: bool = False
    largest_component: bool = True
    by_certainty: bool = False

    def flat(self) -> Options:
        return flattened(self.model_dump(mode="json"))

    def changed(self, changes: Mapping[str, JsonValue]) -> Self:
        # Keys are dotted as in `flat`, and values may be text as it is typed.
        values: dict[str, Any] = self.model_dump()
        for key, value in flattened(changes).items():
            if key not in self.flat():
                raise unknown("recipe key", key, self.flat())
            table, _, name = key.rpartition(".")
            is_none = isinstance(value, str) and value.lower() in ("none", "null")
            (values[table] if table else values)[name] = None if is_none else value
        try:
            return self.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"recipe.{'.'.join(map(str, first['loc']))}={first['input']}: {first['msg']}.") from error

    def differences(self, other: "RecipeSpec") -> Options:
        theirs = other.flat()
        return {key: value for key, value in self.flat().items() if value != theirs[key]}


def flattened(nested: Mapping[str, JsonValue]) -> Options:
    flat: Options = {}
    for key, value in nested.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": leaf for inner, leaf in flattened(value).items()}
        else:
            flat[key] = value
    return flat
