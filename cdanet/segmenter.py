"""The second stage: RAU-Net on ROI crops."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from benchkit import Case, Volume
from benchkit.cdanet.roi import Roi, reference_boxes, widened
from benchkit.cdanet.sequence import Boxes, fit_curves
from benchkit.training.enhance import enhance
from benchkit.training.inference import class_probabilities
from benchkit.training.preprocessing import Preprocessing, one_hot, padded_with_context, standardise
from benchkit.training.recipe import Recipe

JITTER_MM = 2.0
SLICES_PER_BATCH = 16


def roi_image(scan: Volume, roi: Roi, side: int, preprocessing: Preprocessing | None = None) -> torch.Tensor:
    crop = roi.crop(torch.from_numpy(np.array(scan.array, np.float32, order="C")), side)
    if preprocessing and not preprocessing.enhance:
        return standardise(crop, preprocessing.clip_percent) * torch.from_numpy(roi.cropped_visible(side))
    return torch.from_numpy(enhance(crop.numpy(), roi.cropped_visible(side)))


def segment(network: nn.Module, scan: Volume, boxes: Boxes, recipe: Recipe) -> np.ndarray:
    """Class probabilities on the scan's grid."""
    roi = Roi.around(boxes, scan.shape, scan.spacing)
    image = padded_with_context(roi_image(scan, roi, recipe.patch[0], recipe.preprocessing), recipe.context)
    chunks = image.transpose(0, 1).to(next(network.parameters()).device).split(SLICES_PER_BATCH)
    probabilities = torch.cat([class_probabilities(network, chunk, recipe.mirror_axes) for chunk in chunks])
    structures = roi.paste(probabilities.transpose(0, 1)[1:].cpu())
    return torch.cat([1 - structures.sum(dim=0, keepdim=True), structures]).numpy()


def jittered_boxes(labels: Volume, beyond: int, random: np.random.Generator) -> Boxes:
    """Reference boxes made as imperfect as detected ones, and carried past the gland's ends.

    Exact boxes would give away the gland's outline and extent, and the segmenter would learn to fill them.
    """
    exact = reference_boxes(labels.array)
    curves = fit_curves(exact, degree=2)
    typical = np.median(list(exact.values()), axis=0)
    noise = JITTER_MM / np.tile(labels.spacing[:0:-1], 2)
    offset = random.normal(0, noise / 2)
    reach = beyond + random.integers(0, 2, size=2)
    boxes = {}
    for index in range(max(min(exact) - reach[0], 0), min(max(exact) + reach[1] + 1, labels.shape[0])):
        box = exact.get(index, curves.box(index))
        box = box + (typical - box) * random.uniform(0, 0.6)  # detectors overestimate small sections
        boxes[index] = box + offset + random.normal(0, noise)
    return boxes


def training_example(
    case: Case, read: Callable[[], tuple[Volume, Volume]], recipe: Recipe, variant: int, margin_mm: float, beyond: int
) -> np.ndarray:
    """One jittered ROI of a case, laid out as `Preprocessing.example` does."""
    (scan, labels), side = read(), recipe.patch[0]
    random = np.random.default_rng([int(case.digest, 16), variant])
    boxes = widened(jittered_boxes(labels, beyond, random), margin_mm, scan.spacing)
    roi = Roi.around(boxes, scan.shape, scan.spacing)
    shares = roi.crop(one_hot(labels.array, len(case.labels.classes)), side)
    shares *= torch.from_numpy(roi.cropped_visible(side))
    return torch.cat([roi_image(scan, roi, side, recipe.preprocessing), shares]).half().numpy()
