"""The metric suite against MedPy, MONAI and surface-distance, on one core each."""

import os
import time
import warnings
from pathlib import Path

import numpy as np
import typer

from benchkit.data.formats.align import on_grid
from benchkit.data.formats.masks import read_mask
from benchkit.data.labels import ZONES
from benchkit.metrics.suite import score_case
from benchkit.metrics.verify import medpy_values


def structures(prediction, reference):
    return [(prediction > 0, reference > 0), *((prediction == value, reference == value) for value in (1, 2))]


def ours(prediction, reference, spacing):
    """All 13 metrics in all four regions; the others compute fewer, for the whole structure only."""
    return [score.values for score in score_case(prediction, reference, spacing, ZONES) if score.region == "whole"]


def medpy(prediction, reference, spacing):
    return [medpy_values(*masks, spacing) for masks in structures(prediction, reference)]


def monai(prediction, reference, spacing):
    import torch
    from monai import metrics

    results = []
    for masks in structures(prediction, reference):
        pair = [torch.from_numpy(mask)[None, None] for mask in masks]
        options = {"include_background": True, "spacing": spacing}
        found = {
            "dsc": metrics.compute_dice(*pair),
            "hd95": metrics.compute_hausdorff_distance(*pair, percentile=95, **options),
            "assd": metrics.compute_average_surface_distance(*pair, symmetric=True, **options),
            "nsd": metrics.compute_surface_dice(*pair, [2.0], **options),
        }
        results.append({name: value.item() for name, value in found.items()})
    return results


def surface_distance(prediction, reference, spacing):
    """It weighs surface elements by area, so only its DSC has our definition."""
    import surface_distance as library

    results = []
    for predicted, true in structures(prediction, reference):
        distances = library.compute_surface_distances(true, predicted, spacing)
        library.compute_robust_hausdorff(distances, 95)
        library.compute_average_surface_distance(distances)
        library.compute_surface_dice_at_tolerance(distances, 2.0)
        results.append({"dsc": library.compute_dice_coefficient(true, predicted)})
    return results


def race(pairs, rivals):
    seconds, values = {}, {}
    for tool in (ours, *rivals):
        tool(*[np.indices((6, 6, 6)).sum(axis=0).astype(np.uint8) % 3] * 2, (1.0, 1.0, 1.0))  # imports
        started = time.perf_counter()
        values[tool] = [result for pair in pairs for result in tool(*pair)]
        seconds[tool] = time.perf_counter() - started
        gap = max(abs(a[name] - b[name]) for a, b in zip(values[ours], values[tool], strict=True) for name in b)
        ratio = seconds[tool] / seconds[ours]
        print(f"{tool.__name__:17}{seconds[tool]:8.2f} s {ratio:7.1f} times ours, largest difference {gap:.1e}")
    return seconds[ours]


def main(folder: Path, pairs: int = 12) -> None:
    """FOLDER holds predictions/ and references/, with 1 for PZ and 2 for TZ."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ["OMP_NUM_THREADS"] = "1"
    warnings.simplefilter("ignore")
    paths = sorted((folder / "references").glob("*.nii.gz"))[:pairs]
    started = time.perf_counter()
    masks = [(read_mask(folder / "predictions" / path.name)[0], read_mask(path)[0]) for path in paths]
    reading = time.perf_counter() - started
    aligned = [(on_grid(mask, grid, folder, None)[0].array, grid.array, grid.spacing) for mask, grid in masks]
    aligned = [(np.array(mask), np.array(grid), spacing) for mask, grid, spacing in aligned]
    scoring = race(aligned, (surface_distance, monai, medpy))
    print(f"Reading took {reading:.2f} s, so scoring takes {scoring / reading:.1f} times as long as reading.")

    print("A noisy prediction that fills the image:")
    _, reference, spacing = aligned[1]
    race([(np.random.default_rng(0).integers(0, 3, reference.shape, np.uint8), reference, spacing)], (monai,))


if __name__ == "__main__":
    typer.run(main)
