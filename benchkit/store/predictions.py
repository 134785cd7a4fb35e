"""A test case's stored prediction: its mask, its probabilities, and the record that vouches for both."""

import json
from pathlib import Path

import numpy as np

from benchkit.common.atomic import atomic
from benchkit.common.files import file_digest
from benchkit.common.records import write_record
from benchkit.data.formats.io import write_volume
from benchkit.data.formats.masks import read_mask
from benchkit.data.volume import Volume, bounding_box
from benchkit.store.records import PredictionRecord
from benchkit.store.run import shares_file, sidecar
from benchkit.training.prediction import Segmentation


def write_prediction(
    mask: Path, grid: Volume, found: Segmentation, key: str, seconds: float, confidence: dict[str, float]
) -> PredictionRecord:
    """Only the box that holds any probability is kept, at a byte a voxel and compressed."""
    write_volume(grid.with_array(found.labels), mask)
    box = bounding_box(found.shares.max(axis=0)) or (slice(0, 0),) * 3
    with atomic(shares_file(mask)) as scratch:
        np.savez_compressed(scratch, shares=found.shares[:, *box], corner=[span.start for span in box])
    record = PredictionRecord(
        key=key,
        seconds=seconds,
        details=json.loads(json.dumps(dict(found.details))),  # as `diagnose` will get them from the disk
        digest=file_digest(mask),
        shares=file_digest(shares_file(mask)),
        confidence=confidence,
    )
    write_record(sidecar(mask), record, indent=None)
    return record


def read_prediction(mask: Path) -> Segmentation:
    labels = read_mask(mask)[0].array
    with np.load(shares_file(mask)) as saved:
        inside, corner = saved["shares"], saved["corner"]
    shares = np.zeros((len(inside), *labels.shape), np.uint8)
    shares[:, *(slice(start, start + size) for start, size in zip(corner, inside.shape[1:], strict=True))] = inside
    return Segmentation(labels, shares)
