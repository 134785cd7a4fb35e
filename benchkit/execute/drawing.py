"""A picture of one of a run's test cases."""

from pathlib import Path

from benchkit.common.atomic import atomic
from benchkit.common.errors import InputError, unknown
from benchkit.common.records import read_record
from benchkit.data.formats.masks import read_mask
from benchkit.data.pictures import contour_sheet
from benchkit.execute.trained import trained_row
from benchkit.store.datasets import registered_cases
from benchkit.store.entries import entries_of
from benchkit.store.records import PredictionRecord
from benchkit.store.run import RunFolder, sidecar
from benchkit.store.workspace import Workspace

SIGNATURE = "Drawn by benchkit show"
SIGNED = {
    ".png": {"metadata": {"Software": SIGNATURE}},
    ".pdf": {"metadata": {"Creator": SIGNATURE}},
    ".svg": {"metadata": {"Creator": SIGNATURE}},
    ".jpg": {"pil_kwargs": {"comment": SIGNATURE}},
}


def draw_case(run: RunFolder, case_id: str, out: Path, spec: str | None, trust: bool) -> None:
    """The method's own picture, or else contours. Default options are preferred."""
    if not run.job_file.is_file() or run.fit() is None:
        raise InputError(f"{run.path} is not a finished run. `benchkit status` lists their folders.")
    if out.suffix.lower() not in SIGNED:
        raise InputError(f"{out} must end in .png, .pdf, .svg or .jpg.")
    if out.exists() and (out.is_dir() or SIGNATURE.encode() not in out.read_bytes()):
        raise InputError(f"{out} was not drawn by `show`, and would be overwritten. Give another --out.")
    workspace = Workspace.at(run.path.resolve().parents[3]).existing()
    known = []
    for stored in sorted(entries_of([run]), key=lambda stored: (len(stored.entry.model), -stored.entry.planned_at)):
        for name, case in registered_cases(workspace, stored.entry.conditions.test.digest).items():
            if name in stored.score_ids and (path := run.mask(stored.evaluation, case.id)).exists():
                known.append(case.id)
                if case_id in (name, case.id):
                    (scan, reference), prediction = case.read(), read_mask(path).volume
                    details = read_record(sidecar(path), PredictionRecord).details
                    figure = None
                    if run.job():
                        with trained_row([run], spec, trust) as row:
                            figure = row.method.draw(details, scan, prediction, reference)
                    figure = figure or contour_sheet(scan, reference, {stored.entry.model: prediction.array})
                    with atomic(out) as scratch:
                        figure.savefig(scratch, dpi=120, **SIGNED[out.suffix.lower()])  # type: ignore[arg-type]
                    return
    raise unknown("test case", case_id, set(known))
