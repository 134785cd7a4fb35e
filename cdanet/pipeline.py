"""Training and running the two stages."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from benchkit import Case, Prediction, Predictor, Profile, Task, Volume
from benchkit.cdanet import segmenter
from benchkit.cdanet.detector import IMAGENET_WEIGHTS, build_detector, detect, detection_loss
from benchkit.cdanet.options import CascadeOptions
from benchkit.cdanet.roi import widened
from benchkit.cdanet.sequence import Boxes, Track, best_scoring, confident, correlate
from benchkit.training.checkpoints import load_weights
from benchkit.training.preprocessing import Preprocessing
from benchkit.training.recipe import Recipe
from benchkit.training.trainer import Trainer

DETECTOR, SEGMENTER = "detector", "segmenter"
ROI_VARIANTS = 6  # CLAHE and curvature flow run on the host, so jittered crops are made ahead
MAX_GAP_MM = 12.0


def detector_recipe(method: CascadeOptions, task: Task) -> Recipe:
    profile = task.profile
    preprocessing = Preprocessing((None, profile.pixel_mm, profile.pixel_mm))
    patch = (max(profile.patch, 64),) * 2
    rate = method.detector_learning_rate or (1e-3 if profile.pretrained else 4e-3)
    return Recipe(
        preprocessing, patch, method.batch or profile.batch, rate, weight_decay=0.0, foreground=0.5, loss=detection_loss
    )


def detector_slices(profile: Profile) -> int:
    """From ImageNet weights it needs less than the segmenter, and least at the full budget."""
    share = 0.4 if profile.width >= 1 else 0.5
    return max(1, round(profile.budget * share)) if profile.pretrained else profile.budget


def segmenter_recipe(method: CascadeOptions, task: Task) -> Recipe:
    return replace(Recipe.of(method.recipe, task.profile), foreground=None)


def fit(method: CascadeOptions, cases: Sequence[Case], trainer: Trainer) -> None:
    task = trainer.task
    if not trainer.finished(DETECTOR):
        recipe = detector_recipe(method, task)
        network = partial(build_detector, task, method.weights or IMAGENET_WEIGHTS)
        stage = recipe.stage(DETECTOR, network, recipe.examples(DETECTOR, cases, trainer), trainer)
        trainer.train(replace(stage, budget=method.detector_budget or detector_slices(task.profile)))
    if not trainer.finished(SEGMENTER):
        recipe, examples = segmenter_recipe(method, task), []
        for case in (case for case in cases if case.gland_ml):
            read = cache(case.read)  # once for all variants, and not at all if they are cached
            for variant in range(ROI_VARIANTS):
                settings = (variant, method.margin_mm, _slices(method.beyond_mm, case))
                key = (case.digest, settings, recipe.patch, asdict(recipe.preprocessing))
                examples.append(trainer.cached(key, partial(segmenter.training_example, case, read, recipe, *settings)))
        trainer.train(recipe.stage(SEGMENTER, partial(method.network, method.network_task(task)), examples, trainer))


def load(method: CascadeOptions, folder: Path, device: torch.device) -> Predictor:
    task = Task.load(folder)
    preprocessing = detector_recipe(method, task).preprocessing
    detector = load_weights(build_detector(task), folder, DETECTOR, device)
    network = load_weights(method.network(method.network_task(task)), folder, SEGMENTER, device)

    def predict(scan: Volume) -> Prediction:
        image = preprocessing.image(scan)
        to_scan = np.array([*np.tile(np.divide(scan.shape, image.shape[1:])[:0:-1], 2), 1])
        detections = [found * to_scan for found in detect(detector, image)]
        return segment_detections(method, network, scan, detections, segmenter_recipe(method, task))

    return predict


def segment_detections(
    method: CascadeOptions, network: nn.Module, scan: Volume, detections: list[np.ndarray], recipe: Recipe
) -> Prediction:
    candidates = confident(detections, method.threshold)
    before = best_scoring(candidates)
    track = Track(before)
    if method.sequence:
        gap, beyond = _slices(MAX_GAP_MM, scan), _slices(method.beyond_mm, scan)
        track = correlate(candidates, scan.shape[0], method.degree, gap, beyond)
    boxes = track.boxes or fallback_boxes(detections, scan.shape)
    curves = {index: track.curves.box(index) for index in boxes} if track.curves else {}
    details = {
        "detections": [found.tolist() for found in detections],
        "threshold": method.threshold,
        "margin": widened({0: np.zeros(4)}, method.margin_mm, scan.spacing)[0].tolist(),
        "before": _saved(before),
        "after": _saved(boxes),
        "curves": _saved(curves),
        "multi_box_slices": sum(len(found) > 1 for found in candidates.values()),
        "filled_slices": len(track.filled),
        "fallback": not track.boxes,
    }
    probabilities = segmenter.segment(network, scan, widened(boxes, method.margin_mm, scan.spacing), recipe)
    return Prediction(details=details, probabilities=probabilities)


def fallback_boxes(detections: list[np.ndarray], shape: Sequence[int]) -> Boxes:
    """With no confident box, every slice gets the best-scoring one, or else the image's central half."""
    found = np.concatenate(detections)
    box = found[found[:, 4].argmax(), :4] if len(found) else np.tile(shape[:0:-1], 2) * [0.25, 0.25, 0.75, 0.75]
    return dict.fromkeys(range(shape[0]), box)


def _slices(millimetres: float, scan: Volume | Case) -> int:
    return round(millimetres / scan.spacing[0])


def _saved(boxes: Boxes) -> dict[str, list[float]]:
    return {str(index): box.tolist() for index, box in boxes.items()}
