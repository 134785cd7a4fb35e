"""A second opinion from MedPy, which is GPL and therefore optional."""

import math
from collections.abc import Sequence
from importlib.util import find_spec

import numpy as np

from benchkit.common.errors import InputError
from benchkit.metrics.suite import Score

TOLERANCE = 1e-6


def require_medpy() -> None:
    if find_spec("medpy") is None:
        raise InputError("--verify needs MedPy. Install it with: pip install MedPy")


def medpy_values(prediction: np.ndarray, reference: np.ndarray, spacing: Sequence[float]) -> dict[str, float]:
    """For two non-empty binary masks, uncropped, so that our cropping is checked too."""
    from medpy.metric import binary

    return {
        "dsc": binary.dc(prediction, reference),
        "rvd": binary.ravd(prediction, reference),
        "sensitivity": binary.recall(prediction, reference),
        "ppv": binary.precision(prediction, reference),
        "hd95_pooled": binary.hd95(prediction, reference, spacing),
        "assd": binary.assd(prediction, reference, spacing),
    }


def differences(
    scores: Sequence[Score], prediction: np.ndarray, reference: np.ndarray, spacing: Sequence[float]
) -> list[str]:
    """MedPy defines neither regions nor empty masks, so only whole, present structures are compared."""
    found = []
    for value, score in enumerate(score for score in scores if score.region == "whole"):
        if score.status == "ok":
            masks = [mask == value if value else mask > 0 for mask in (prediction, reference)]
            found += [
                f"{score.structure} {metric} is {score.values[metric]:.8g}, but {theirs:.8g} in MedPy"
                for metric, theirs in medpy_values(masks[0], masks[1], spacing).items()
                if not math.isclose(score.values[metric], theirs, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
            ]
    return found
