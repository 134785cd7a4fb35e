"""Segmenting new scans with a trained run, or with the folds of one model together."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from benchkit.common.csvs import read_csv, write_csv
from benchkit.common.errors import InputError, counted, raise_problems
from benchkit.common.files import safe_name
from benchkit.common.parallel import in_parallel
from benchkit.common.progress import bars, say
from benchkit.data.formats.io import read_scan, write_volume
from benchkit.data.formats.scans import Sources, list_scans
from benchkit.plugins.method import Task
from benchkit.plugins.model import Model
from benchkit.store.workspace import RunFolder
from benchkit.training.prediction import largest_component, segment

VOLUMES = "volumes.csv"
OWN_COLUMNS = ["case", "mask", "gland_ml"]


def predict_scans(
    runs: Sequence[RunFolder], model: Model, images: Sequence[Path], out: Path, device_name: str
) -> pd.DataFrame:
    task = Task.load(runs[0].model)
    scans = list_scans(images, task.in_channels)
    earlier = _earlier_volumes(out / VOLUMES)
    targets = {name: out / f"{safe_name(name)}.nii.gz" for name in scans}
    ours = set(earlier["mask"])
    problems = [
        f"{path} exists and would be overwritten."
        for path in targets.values()
        if path.exists() and path.name not in ours
    ]
    raise_problems("Prediction", problems + [p for p in in_parallel(_problem, list(scans.values()), "Checking") if p])

    import torch

    predictors = [model.method.load(run.model, torch.device(device_name)) for run in runs]
    say(
        f"Segmenting {counted(len(scans), 'scan')} with {model.label}"
        + f", by a vote of {len(runs)} runs" * (len(runs) > 1)
    )
    rows = []
    with bars() as progress:
        for name, sources in progress.track(scans.items(), description="Segmenting"):
            scan = read_scan(sources)
            labels = vote(
                [segment(model.method, predictor, scan, task).labels for predictor in predictors], task.classes
            )
            labels = largest_component(labels) if model.method.largest_component else labels
            write_volume(scan.with_array(labels), targets[name])
            millilitres = np.bincount(labels.ravel(), minlength=task.classes)[1:] * scan.voxel_ml
            zones = {f"{zone}_ml": ml for zone, ml in zip(task.structures, millilitres, strict=True)}
            rows.append({"case": name, "mask": targets[name].name, "gland_ml": millilitres.sum()} | zones)
            table = pd.DataFrame(rows).round(3)
            write_csv(pd.concat([earlier[~earlier["mask"].isin(table["mask"])], table]), out / VOLUMES)
    return table


def vote(masks: Sequence[np.ndarray], classes: int) -> np.ndarray:
    """Gland where at least half of the masks say so, in the zone that most of those give."""
    counts = np.stack([sum((mask == value).astype(np.uint16) for mask in masks) for value in range(1, classes)])
    return ((counts.argmax(axis=0) + 1) * (2 * counts.sum(axis=0) >= len(masks))).astype(np.uint8)


def _earlier_volumes(path: Path) -> pd.DataFrame:
    """What earlier calls wrote into this folder. A table of anyone else's is never replaced."""
    if not path.exists():
        return pd.DataFrame(columns=OWN_COLUMNS)
    with suppress(ValueError):  # not even a CSV file
        if set(OWN_COLUMNS) <= set(earlier := read_csv(path)):
            return earlier
    raise InputError(f"{path} is not as `predict` wrote it, and would be overwritten. Move it, or give another --out.")


def _problem(sources: Sources) -> str:
    try:
        read_scan(sources)
    except InputError as error:
        return str(error)
    return ""
