"""Doing one job: fit, predict and score, each only if it is not already stored."""

import shutil
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch

from benchkit.common.atomic import PARTIAL_PREFIX
from benchkit.common.errors import InputError
from benchkit.common.files import file_digest, write_json
from benchkit.data.dataset import Case
from benchkit.data.formats.io import write_volume
from benchkit.data.formats.masks import read_mask
from benchkit.execute.environment import environment, peak_memory
from benchkit.execute.job import Evaluation, Job, mask_path, sidecar
from benchkit.metrics.suite import METRICS, score_case
from benchkit.plugins.method import Method, Predictor
from benchkit.plugins.registry import find_model
from benchkit.training.prediction import segment
from benchkit.training.trainer import Trainer


def execute(job: Job, device: torch.device) -> None:
    """The caller holds the run's lock."""
    run = job.run
    method = _planned_method(job)
    for folder in (run.model, run.predictions):
        for leftover in folder.rglob(f"{PARTIAL_PREFIX}*"):
            leftover.unlink()
    if not run.is_fitted():
        _fit(job, method, device)
    load = cache(lambda: method.load(run.model, device))
    for evaluation in job.evaluations:
        if cases := evaluation.unscored(run):
            print(f"Predicting and scoring {len(cases)} cases of {evaluation.name}", flush=True)
            scores = run.read_scores(evaluation.name)
            for case in cases:
                scores[evaluation.score_id(case)] = _evaluate(job, evaluation, case, method, load)
            _planned_method(job)
            write_json(run.scores_file(evaluation.name), scores, indent=None)


def _planned_method(job: Job) -> Method:
    """Checked again before results are stored, since a plugin may import its network late."""
    model = find_model(job.spec).configured(job.settings)
    if model.config != job.config:
        raise InputError(f"{model.name} has been edited since this job was planned. Run the command again.")
    return model.method


def _fit(job: Job, method: Method, device: torch.device) -> None:
    run = job.run
    # Whatever an earlier, damaged fit predicted may not be what this one will.
    run.fit_file.unlink(missing_ok=True)
    shutil.rmtree(run.predictions, ignore_errors=True)
    for stale in run.scores_file("").parent.glob("*.json"):
        stale.unlink()
    started = time.monotonic()
    trainer = Trainer(job.task, run.model, job.cache, job.seed, device)
    method.fit(job.train, trainer)
    try:
        _planned_method(job)
    except InputError:
        shutil.rmtree(run.model)
        raise
    stages = trainer.stages.values()
    cost = {
        "parameters": sum(stage["parameters"] for stage in stages),
        "train_seconds": sum(stage["seconds"] for stage in stages) or time.monotonic() - started,
        "peak_memory_mb": peak_memory(device) / 2**20,
    }
    record = {"cost": cost, "stages": trainer.stages, "environment": environment(device)}
    write_json(run.fit_file, record | {"files": run.model_files()})


def _evaluate(
    job: Job, evaluation: Evaluation, case: Case, method: Method, load: Callable[[], Predictor]
) -> dict[str, Any]:
    path = mask_path(job.run, evaluation.name, case)
    record = evaluation.stored_prediction(job.run, case)
    if record is None:
        predictor, scan = load(), case.read_scan()
        started = time.monotonic()
        labels, details = segment(method, predictor, scan, job.task)
        record = {"key": evaluation.predict_key(case), "seconds": time.monotonic() - started, "details": details}
        write_volume(scan.with_array(labels), path)
        record["digest"] = file_digest(path)
        write_json(sidecar(path), record, indent=None)
    _, reference = case.read()
    figures = {name: float(value) for name, value in method.diagnose(record["details"], reference).items()}
    if reserved := figures.keys() & set(METRICS):
        raise ValueError(f"diagnose() may not report {reserved.pop()}, which is one of the suite's metrics")
    return {
        "prediction": record["digest"],
        "seconds": record["seconds"],
        "scores": score_case(read_mask(path)[0].array, reference.array, reference.spacing, evaluation.classes),
        "figures": {name: value for name, value in figures.items() if np.isfinite(value)},
    }
