"""Scoring masks that were made elsewhere."""

from pathlib import Path

import pandas as pd

from benchkit.metrics.folders import score_paths


def score(
    predictions: str | Path,
    references: str | Path,
    *,
    labels: str | None = None,
    pred_labels: str | None = None,
    align: str | None = None,
    verify: bool = False,
) -> pd.DataFrame:
    """Every metric for two folders or two files: case, structure, region, metric, value, status.

    `attrs["failures"]` names cases with no prediction and differences from MedPy; `attrs["notes"]` says
    what was resampled or left unscored.

    Args:
        predictions: A folder of masks, or one file.
        references: The true masks, likewise.
        labels: What mask values mean, as in `pz=1,tz=2`.
        pred_labels: The predictions' values, if they differ from the references'.
        align: `voxel` or `world`, for a mask whose header is displaced or lost.
        verify: Recompute with MedPy, and report any difference.
    """
    report = score_paths(Path(predictions), Path(references), labels, pred_labels, align, verify)
    report.scores.attrs.update(failures=report.failures, notes=report.notes)
    return report.scores
