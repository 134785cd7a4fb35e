"""The three sizes at which a benchmark runs."""

from dataclasses import dataclass, replace

from benchkit.common.errors import InputError, unknown


@dataclass(frozen=True)
class Profile:
    name: str
    width: float  # share of the papers' channel counts
    pixel_mm: float
    patch: int  # side of a training crop, in pixels
    batch: int
    budget: int  # training slices that each segmentation stage sees
    pretrained: bool  # whether backbones start from ImageNet weights
    all_folds: bool

    def channels(self, at_full_size: int) -> int:
        return max(4, round(at_full_size * self.width))


PROFILES = {
    profile.name: profile
    for profile in (
        Profile("quick", 1 / 8, 2.5, 32, 16, 4_000, pretrained=False, all_folds=False),
        Profile("cpu", 1 / 4, 1.4, 96, 16, 25_600, pretrained=True, all_folds=False),
        Profile("full", 1.0, 0.625, 256, 16, 500_000, pretrained=True, all_folds=True),
    )
}


def get_profile(name: str, budget: int | None = None) -> Profile:
    if name not in PROFILES:
        raise unknown("profile", name, PROFILES)
    if budget is not None and budget < 1:
        raise InputError(f"--budget is a number of training slices and must be positive, not {budget}.")
    return PROFILES[name] if budget is None else replace(PROFILES[name], budget=budget)
