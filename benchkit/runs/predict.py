"""Segmenting new scans with a trained run, or with the folds of one model together."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchkit.data import dicom
from benchkit.data.io import extension, read_scan, stem, write_volume
from benchkit.data.pairing import folded, volumes_in
from benchkit.errors import InputError, raise_problems, some
from benchkit.files import digest, safe_name
from benchkit.method import Task
from benchkit.plugins.model import Model
from benchkit.plugins.registry import find_model, is_trusted
from benchkit.progress import bars, in_parallel, say
from benchkit.runs.segment import largest_component, segment
from benchkit.runs.workspace import RunFolder
from leaderboards.export import read_csv, write_csv

VOLUMES = "volumes.csv"

Sources = list[tuple[Path, int]]


def find_runs(path: Path) -> list[RunFolder]:
    """The run at `path`, or the finished folds below it if they are all of one model."""
    if (path / "job.json").is_file():
        runs = [RunFolder(path)]
    else:
        below = [RunFolder(job.parent) for depth in ("*", "*/*") for job in sorted(path.glob(f"{depth}/job.json"))]
        runs = [run for run in below if not run.description().get("validation")]
    runs = [run for run in runs if run.is_fitted()]
    if not runs:
        raise InputError(f"{path} holds no finished run. Give a folder such as runs/unet/promise12.")
    descriptions = [run.description() for run in runs]
    kinds = {digest(about["method"], about["task"], about["train_set"]) for about in descriptions}
    if len(kinds) > 1 or len({(about["fold"], about["seed"]) for about in descriptions}) < len(runs):
        raise InputError(
            f"{path} holds runs with different options, profiles or data: {some(run.path.name for run in runs)}. "
            "Give one of them, or a folder with only those to combine."
        )
    return runs


def stored_model(run: RunFolder, spec: str | None = None) -> Model:
    """A run names its method, but a stranger's run must not choose what gets imported."""
    about = run.description()
    if spec is None and not is_trusted(about["spec"]):
        raise InputError(
            f"{run.path} was trained with {about['spec']}, which is not installed. "
            "If you trust that code, say where it is with --model FILE.py:NAME."
        )
    model, trained = find_model(spec or about["spec"]), about["method"]
    if model.source != trained["source"] or (spec and model.name != trained["name"]):
        raise InputError(f"{model.spec} is not the code that {run.path} was trained with. Restore it, or retrain.")
    changed = {name: value for name, value in trained["options"].items() if value != model.options.get(name)}
    return model.configured({name: value for name, value in changed.items() if not str(value).startswith("file:")})


def predict_scans(
    runs: Sequence[RunFolder], model: Model, images: Sequence[Path], out: Path, device_name: str
) -> pd.DataFrame:
    task = Task.load(runs[0].model)
    scans = _scans(images, task.in_channels)
    earlier = read_csv(out / VOLUMES) if (out / VOLUMES).exists() else pd.DataFrame({"case": [], "mask": []})
    targets = {name: out / f"{safe_name(name)}.nii.gz" for name in scans}
    ours = set(earlier.get("mask", []))
    problems = [
        f"{path} exists and would be overwritten."
        for path in targets.values()
        if path.exists() and path.name not in ours
    ]
    raise_problems("Prediction", problems + [p for p in in_parallel(_problem, list(scans.values()), "Checking") if p])

    import torch

    predictors = [model.method.load(run.model, torch.device(device_name)) for run in runs]
    say(f"Segmenting {len(scans)} scans with {model.label}" + f", by a vote of {len(runs)} runs" * (len(runs) > 1))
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


def _scans(images: Sequence[Path], channels: int) -> dict[str, Sources]:
    named = [item for image in dict.fromkeys(images) for item in _expand(image)]
    scans: list[tuple[str, Sources]] = []
    stems = {name for name, _ in named}
    for name, path in named:
        if name.endswith("_0000"):  # nnU-Net's file for each channel
            siblings = [path.with_name(f"{name[:-4]}{n:04}{path.name[len(name) :]}") for n in range(channels)]
            scans.append((name[:-5], [(sibling, 0) for sibling in siblings]))
        elif re.search(r"_\d{4}$", name) and f"{name[:-4]}0000" in stems:
            if int(name[-4:]) >= channels:
                say(f"{path.name} is taken as an unused channel of {name[:-5]}. If it is a scan, give it alone.")
        else:
            scans.append((name, [(path, channel) for channel in range(channels)]))
    if doubled := [name for name, count in Counter(folded(name) for name, _ in scans).items() if count > 1]:
        raise InputError(f"Several scans are called {some(doubled)}, and their masks would collide. Rename them.")
    return dict(scans)


def _expand(image: Path) -> list[tuple[str, Path]]:
    """A file, a DICOM series, or a folder of either, with a name for each scan."""
    if not image.is_dir():
        return [(stem(image), image)]
    series = sorted({path.parent for path in dicom.dicom_files(image)})
    found = [(_series_name(folder), folder) for folder in series]
    if image not in series:
        found += [(stem(path), path) for path in volumes_in(image) if extension(path)]
    if not found:
        raise InputError(f"{image} holds no scans.")
    return found


def _series_name(folder: Path) -> str:
    """Download tools name a series' folder by its number or UID, which says nothing to a reader."""
    name = folder.resolve().name
    return (dicom.patient_id(folder) or name) if re.match(r"\d+\.\d+", name) else name


def _problem(sources: Sources) -> str:
    try:
        read_scan(sources)
    except InputError as error:
        return str(error)
    return ""
