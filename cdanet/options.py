"""The cascade's options, which its pipeline reads."""

from dataclasses import dataclass
from pathlib import Path

from benchkit import inference_option, require
from benchkit.cdanet.ladder import LadderMethod


@dataclass(frozen=True, kw_only=True)
class CascadeOptions(LadderMethod):
    weights: Path | None = None  # ImageNet ResNet-50 weights, in place of timm's
    detector_learning_rate: float | None = None
    detector_budget: int | None = None
    margin_mm: float = 6.0  # added on each side of a box
    beyond_mm: float = 4.0  # filled past each end of the detected run
    sequence: bool = inference_option(True)
    threshold: float = inference_option(0.8)
    degree: int = inference_option(2)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= self.threshold <= 1, "threshold must be from 0 to 1")
        for key in ("pixel_mm", "slice_mm", "shading_mm"):
            require(
                not getattr(self.recipe, key), f"its ROI has its own preprocessing, so the recipe may not set {key}"
            )
        for name in ("degree", "margin_mm", "beyond_mm"):
            require(getattr(self, name) >= 0, f"{name} must not be negative")
        for name in ("detector_learning_rate", "detector_budget"):
            require(getattr(self, name) is None or getattr(self, name) > 0, f"{name} must be positive")
