"""Listing models, and using trained ones."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchkit.plugins.model import assignments
from benchkit.plugins.registry import BrokenPlugin, find_model, installed


def models() -> pd.DataFrame:
    """Every installed model with its options. One that cannot be imported has its cause under `error`."""
    rows = []
    for name in installed():
        try:
            model = find_model(name)
            rows.append(
                (name, model.method.describe(), " ".join(assignments(model.options)), model.method.citation, "")
            )
        except BrokenPlugin as error:
            rows.append((name, "", "", "", str(error)))
    return pd.DataFrame(rows, columns=["model", "description", "options", "citation", "error"])


def predict(
    run: str | Path,
    images: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    model: str | None = None,
    device: str | None = None,
) -> pd.DataFrame:
    """Write a mask for each scan, on its own grid. Returns the volumes in millilitres."""
    from benchkit.execute.launch import choose_devices
    from benchkit.execute.predict import predict_scans
    from benchkit.execute.trained import find_runs, stored_model

    runs = find_runs(Path(run))
    paths = [Path(image) for image in ([images] if isinstance(images, str | Path) else images)]
    chosen = choose_devices([device] if device else None)[0]
    return predict_scans(runs, stored_model(runs[0], model), paths, Path(out), chosen)
