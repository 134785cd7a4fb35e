"""Segmenting new scans with a trained run, or with the mean of several."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchkit.common.errors import InputError, counted, raise_problems, unknown
from benchkit.common.parallel import in_parallel
from benchkit.common.progress import bars, say
from benchkit.data.formats.dicom_writing import WRITERS, source_series
from benchkit.data.formats.io import read_scan, write_volume
from benchkit.data.formats.scans import Sources, list_scans
from benchkit.data.plausibility import NO_GEOMETRY
from benchkit.data.volume import Volume
from benchkit.execute.trained import Trained, check_weights, trained_row
from benchkit.plugins.row import Row
from benchkit.store.masks import MaskFolder
from benchkit.study.profiles import Task
from benchkit.training.confidence import confidence
from benchkit.training.prediction import Predictor, Segmentation, averaged, segment

ENDINGS = {"nifti": ".nii.gz", "dicom-seg": ".seg.dcm", "rtstruct": ".rtstruct.dcm"}


@dataclass(frozen=True)
class Loaded:
    task: Task
    fits: list[tuple[Row, Predictor]]

    @property
    def label(self) -> str:
        return "+".join(dict.fromkeys(row.label for row, _ in self.fits))

    def segment(self, scan: Volume) -> Segmentation:
        each = [segment(predictor, scan, self.task.classes, row.recipe) for row, predictor in self.fits]
        return averaged(each, [row.recipe for row, _ in self.fits])


@contextmanager
def loaded(models: Sequence[Trained], spec: str | None, trust: bool, device: str) -> Iterator[Loaded]:
    if spec and len(models) > 1:
        raise InputError("--model names one plugin, and an ensemble has several. Use --trust.")
    _refuse_clashing_modules(models)
    for run in (run for model in models for run in model.runs):
        check_weights(run)

    import torch

    with ExitStack() as stack:
        fits = []
        for model in models:
            row = stack.enter_context(trained_row(model.runs, spec, trust, model.inference))
            fits += [(row, row.method.load(run.model, torch.device(device))) for run in model.runs]
        yield Loaded(Task.load(models[0].runs[0].model), fits)


def _refuse_clashing_modules(models: Sequence[Trained]) -> None:
    """They share this process, so one that is imported late could be the other's."""
    snapshots = [model.runs[0].snapshot() for model in models]
    modules = {
        item
        for one in snapshots
        for item in one.files.items()
        if item[0].endswith(".py") and not item[0].endswith(f"/{one.entry}")
    }
    for name in (name for name, count in Counter(name for name, _ in modules).items() if count > 1):
        raise InputError(
            f"Two members of this ensemble each have their own {Path(name).name}. Rename one, and run again."
        )


def predict_scans(
    models: Sequence[Trained], images: Sequence[Path], out: Path, spec: str | None, trust: bool, device: str, kind: str
) -> pd.DataFrame:
    if kind not in ENDINGS:
        raise unknown("format", kind, ENDINGS)
    task = Task.load(models[0].runs[0].model)
    scans, folder = list_scans(images, task.in_channels), MaskFolder(out, ENDINGS[kind])

    def problem(item: tuple[str, Sources]) -> str:
        try:
            if kind in WRITERS:
                source_series(item[1][0][0])
            return folder.objection(item[0], read_scan(item[1]))
        except InputError as error:
            return str(error)

    raise_problems("Prediction", list(filter(None, in_parallel(problem, list(scans.items()), "Checking"))))
    with loaded(models, spec, trust, device) as model, bars() as progress:
        together = f", by the mean of {len(model.fits)} runs" if len(model.fits) > 1 else ""
        say(f"Segmenting {counted(len(scans), 'scan')} with {model.label}{together}")
        tracked = progress.track(scans.items(), description="Segmenting")
        return pd.concat(
            [predict_scan(model, name, sources, folder, kind) for name, sources in tracked], ignore_index=True
        )


def predict_scan(model: Loaded, name: str, sources: Sources, folder: MaskFolder, kind: str = "nifti") -> pd.DataFrame:
    scan, structures = read_scan(sources), model.task.structures
    found = model.segment(scan)
    for remark in (*scan.remarks, *([NO_GEOMETRY] if scan.has_default_header else [])):
        say(f"{name}: {remark}.")
    write = partial(write_volume, scan.with_array(found.labels))
    if kind in WRITERS:
        write = partial(
            WRITERS[kind], scan.with_array(found.labels), structures, source_series(sources[0][0]), model.label
        )
    millilitres = [np.count_nonzero(found.labels == value) * scan.voxel_ml for value in range(1, len(structures) + 1)]
    figures = {"gland_ml": sum(millilitres)} | {f"{s}_ml": ml for s, ml in zip(structures, millilitres, strict=True)}
    return folder.add(name, scan, write, figures | {"confidence": confidence(found, scan, structures)["gland"]})
