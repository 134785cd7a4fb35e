"""Segmenting new scans with a trained run, or with the folds of one model together."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchkit.common.errors import InputError, counted, raise_problems
from benchkit.common.parallel import in_parallel
from benchkit.common.progress import bars, say
from benchkit.data.formats.io import read_scan
from benchkit.data.formats.scans import Sources, list_scans
from benchkit.execute.trained import check_weights
from benchkit.plugins.row import Row
from benchkit.store.masks import MaskFolder
from benchkit.store.run import RunFolder
from benchkit.study.profiles import Task
from benchkit.training.prediction import largest_component, segment


def predict_scans(
    runs: Sequence[RunFolder], row: Row, images: Sequence[Path], out: Path, device_name: str
) -> pd.DataFrame:
    for run in runs:
        check_weights(run)
    task, method = Task.load(runs[0].model), row.method
    scans, folder = list_scans(images, task.in_channels), MaskFolder(out)

    def problem(item: tuple[str, Sources]) -> str:
        try:
            return folder.objection(item[0], read_scan(item[1]))
        except InputError as error:
            return str(error)

    raise_problems("Prediction", list(filter(None, in_parallel(problem, list(scans.items()), "Checking"))))

    import torch

    predictors = [method.load(run.model, torch.device(device_name)) for run in runs]
    together = f", by a vote of {len(runs)} runs" if len(runs) > 1 else ""
    say(f"Segmenting {counted(len(scans), 'scan')} with {row.label}{together}")
    lines = []
    with bars() as progress:
        for name, sources in progress.track(scans.items(), description="Segmenting"):
            scan = read_scan(sources)
            masks = [
                segment(predictor, scan, task.classes, method.largest_component).labels for predictor in predictors
            ]
            labels = vote(masks, task.classes)
            labels = largest_component(labels) if method.largest_component else labels
            millilitres = np.bincount(labels.ravel(), minlength=task.classes)[1:] * scan.voxel_ml
            zones = {f"{zone}_ml": ml for zone, ml in zip(task.structures, millilitres, strict=True)}
            lines.append(folder.add(name, scan, labels, {"gland_ml": millilitres.sum()} | zones))
    return pd.concat(lines, ignore_index=True)


def vote(masks: Sequence[np.ndarray], classes: int) -> np.ndarray:
    """Gland where at least half of the masks say so, in the zone that most of those give."""
    counts = np.stack([sum((mask == value).astype(np.uint16) for mask in masks) for value in range(1, classes)])
    return ((counts.argmax(axis=0) + 1) * (2 * counts.sum(axis=0) >= len(masks))).astype(np.uint8)
