from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from benchkit import RecipeSpec, Task
from benchkit.cdanet import detector
from benchkit.cdanet.cascade import CDANET
from benchkit.cdanet.localisation import box_iou
from benchkit.cdanet.pipeline import segment_detections, segmenter_recipe
from benchkit.cdanet.roi import Roi, reference_boxes, widened
from benchkit.cdanet.sequence import confident, correlate, fit_curves, key_points
from benchkit.data.opening import Reading, open_datasets
from benchkit.data.sources.phantom import SITES, make_case
from benchkit.study.profiles import get_profile
from benchkit.training.prediction import segment
from benchkit.training.trainer import Trainer
from tests.helpers import quick_run, row_of

NOTHING = np.empty((0, 5))
QUICK = Task(get_profile("quick"), ("t2",), ("pz", "tz"))


@given(st.integers(0, 10_000), st.integers(9, 24))
def test_a_smooth_track_is_recovered_from_decoys_and_gaps(seed, length):
    random = np.random.default_rng(seed)
    position = np.linspace(-1, 1, length)[:, None]
    centres = 100 + position * random.uniform(-5, 5, 2)
    halves = random.uniform(20, 30, 2) * (1 - 0.4 * position**2)
    truth = dict(enumerate(np.hstack([centres - halves, centres + halves]), 8))
    dropped = random.choice(list(truth)[1:-1], 3, replace=False)
    detections = [NOTHING] * (length + 16)
    for index in truth.keys() - set(dropped):
        detections[index] = np.array([[*truth[index], 0.85]])
    for index in random.choice(len(detections), len(detections) // 4, replace=False):
        angle = random.uniform(0, 2 * np.pi)
        centre = 100 + random.uniform(50, 80) * np.array([np.cos(angle), np.sin(angle)])
        detections[index] = np.vstack([[*centre - 15, *centre + 15, 0.99], detections[index]])

    track = correlate(confident(detections, 0.8), len(detections), degree=2, max_gap=3, beyond=1)
    assert list(track.boxes) == list(range(7, length + 9))
    assert set(dropped) <= set(track.filled)
    assert min(box_iou(track.boxes[index], box) for index, box in truth.items()) > 0.9


def test_key_points_and_the_degree_that_few_slices_allow():
    box = np.array([0.0, 0, 4, 2])
    assert {tuple(point) for point in key_points(box)} == {(x, y) for x in (0, 2, 4) for y in (0, 1, 2)}
    assert [len(fit_curves(dict.fromkeys(range(n), box), 3).coefficients) for n in (1, 2, 3, 5, 9)] == [1, 1, 2, 3, 4]


@given(st.integers(0, 10_000), st.floats(0.3, 2), st.floats(0.3, 2), st.floats(0, 12))
def test_crop_then_paste_restores_a_mask_at_any_spacing_and_at_the_edge(seed, row_mm, column_mm, margin):
    random = np.random.default_rng(seed)
    shape, spacing = (5, *random.integers(12, 30, 2)), (3.0, row_mm, column_mm)
    mask = np.zeros(shape, bool)
    for plane in mask[1:]:
        top, left = random.choice([0, 3, shape[1] - 1]), random.choice([0, 4, shape[2] - 3])
        plane[top : top + random.integers(1, 14), left : left + random.integers(1, 14)] = True
    roi = Roi.around(widened(reference_boxes(mask), margin, spacing), shape, spacing)
    restored = roi.paste(roi.crop(torch.from_numpy(mask)[None].float(), 512))[0].numpy() > 0.5
    assert np.array_equal(restored, mask)


class Everything(torch.nn.Conv2d):
    def forward(self, images):
        return torch.cat([images * 0, images * 0 + 9, images * 0], dim=1)


def cascade(found, **options):
    scan, labels = make_case(SITES[0], 0)
    detections = [np.array([[*found[n], 0.9]]) if n in found else NOTHING for n in range(scan.shape[0])]
    method = row_of("cdanet", **options).method
    prediction = segment_detections(method, Everything(1, 1, 1), scan, detections, segmenter_recipe(method, QUICK))
    prediction = segment(lambda _: prediction, scan, 3, RecipeSpec(largest_component=False))
    slices = np.flatnonzero(prediction.labels.any(axis=(1, 2))).tolist()
    return slices, CDANET.diagnose(prediction.details, labels)


def test_no_detection_falls_back_and_is_counted():
    slices, figures = cascade({})
    assert (len(slices), figures["fallback"], figures["localised_before"]) == (16, 1, 0)


def test_one_reliable_slice_and_the_ends_of_the_stack():
    box = (20, 20, 50, 50)
    assert cascade({7: box})[0] == [6, 7, 8]
    assert cascade({0: box, 1: box})[0] == [0, 1, 2]
    assert cascade({13: box, 15: box})[0] == [12, 13, 14, 15]
    assert cascade({13: box, 15: box}, sequence=False)[0] == [13, 15]


def test_localisation_is_judged_before_and_after():
    boxes = reference_boxes(make_case(SITES[0], 0)[1].array)
    figures = cascade({n: box for n, box in boxes.items() if n != 8})[1]
    assert figures["localised_before"] == figures["box_iou_before"] == pytest.approx(1 - 1 / len(boxes))
    assert (figures["localised_after"], figures["filled_slices"], figures["fallback"]) == (1, 3, 0)


def test_sequence_off_reuses_the_weights_and_a_case_can_be_drawn(cli, tmp_path):
    first = quick_run("cdanet", budget=32)
    second = quick_run("cdanet", budget=32, options={"cdanet.sequence": "false"})
    assert first.jobs["folder"].item() == second.jobs["folder"].item()
    assert set(second.scores.query("metric == 'localised_after'")["model"]) == {"cdanet", "cdanet (sequence=false)"}
    assert cli("show", first.jobs["folder"].item(), first.scores["case"][0], "--out", "stages.png").status == 0
    assert (tmp_path / "stages.png").read_bytes().startswith(b"\x89PNG")


def test_weights_that_cannot_be_had_stop_the_run(tmp_path, cli):
    (tmp_path / "broken.safetensors").write_text("no weights")
    outcome = cli("run", "--models", "cdanet", "--dataset", "phantom", "--set", "cdanet.weights=broken.safetensors")
    assert (outcome.status, "needs ImageNet ResNet-50 weights" in outcome.err) == (2, True)
    assert not list(tmp_path.glob("benchkit-runs/runs/*"))


def test_weights_from_a_file_equal_those_by_name(tmp_path):
    by_name = detector.resnet(Task(get_profile("cpu"), ("r", "g", "b"), ()), detector.IMAGENET_WEIGHTS)
    save_file(by_name.state_dict(), tmp_path / "r50.safetensors")
    task = Task(get_profile("cpu"), ("t2",), ("gland",))
    weights = (
        detector.resnet(task, source).state_dict()
        for source in (tmp_path / "r50.safetensors", detector.IMAGENET_WEIGHTS)
    )
    torch.testing.assert_close(*weights)


def test_the_full_profile_has_the_papers_sizes_trains_and_predicts(tmp_path):
    case = open_datasets(["phantom"], Reading())[0].cases[1]
    method, task = (
        row_of("cdanet", "full", batch=2, detector_budget=4).method,
        replace(QUICK, profile=get_profile("full", 4)),
    )
    trainer = Trainer(task, tmp_path / "model", tmp_path)
    method.fit([case], trainer)
    segmenter, boxes = (load_file(trainer.folder / f"{stage}.safetensors") for stage in ("segmenter", "detector"))
    assert segmenter_recipe(method, task).patch == (256, 256)
    assert [len(segmenter[f"encoder.{level}.body.0.weight"]) for level in (0, 7)] == [8, 1024]
    assert boxes["backbone.stages.3.0.2.conv3.weight"].shape[0] == 2048
    scan = case.read_scan()
    scan = replace(scan, array=scan.array[:, 5:7])
    assert method.load(trainer.folder, torch.device("cpu"))(scan).probabilities.shape == (3, *scan.shape)
