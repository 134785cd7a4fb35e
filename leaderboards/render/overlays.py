"""Pictures of stored predictions."""

from collections.abc import Sequence
from pathlib import Path

from benchkit.common.errors import InputError
from benchkit.data.dataset import Case
from benchkit.data.formats.masks import read_mask
from benchkit.data.pictures import contour_sheet, jpeg
from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.analysis.tables import HEADLINE
from benchkit.leaderboards.render.page import Picture
from benchkit.store.datasets import registered_cases
from benchkit.store.entries import StoredEntry, current_entries
from benchkit.store.workspace import Workspace

MODELS_PER_SHEET = 7


def board_overlays(board: Board, workspaces: Sequence[Workspace]) -> dict[str, list[Picture]]:
    """For each table, its best, median and worst patient by the mean DSC of all rows."""
    entries = [stored for workspace in workspaces for stored in current_entries(workspace)]
    overlays: dict[str, list[Picture]] = {}
    for ranking in (ranking for ranking in board.rankings if ranking.views):
        table = ranking.table
        cases = {
            name: case for ws in workspaces for name, case in registered_cases(ws, table.conditions.test.digest).items()
        }
        order = ranking.dsc(*HEADLINE[:2]).mean().sort_values(ascending=False)
        for kind, position in (("Best", 0), ("Median", len(order) // 2), ("Worst", len(order) - 1)):
            name = next(name for name, info in table.cases.items() if info.patient == order.index[position])
            paths = {
                row.name: path
                for row in table.ranked
                for stored in reversed(entries)
                if (stored.entry.config, stored.entry.conditions.key) == (row.entry.config, row.entry.conditions.key)
                and stored.entry.fold in table.folds + tuple(record.entry.fold for record in row.records)
                and (path := _stored_mask(stored, name, cases.get(name)))
            }
            if paths:
                scan, reference = cases[name].read()
                masks = [(model, read_mask(path)[0].array) for model, path in paths.items()]
                caption = f"{kind} case, {name}: mean DSC {order.iloc[position]:.3f}. The reference is green"
                for first in range(0, len(masks), MODELS_PER_SHEET):
                    sheet = contour_sheet(scan, reference, dict(masks[first : first + MODELS_PER_SHEET]))
                    overlays.setdefault(table.id, []).append(Picture(caption, "image/jpeg", jpeg(sheet)))
    if not overlays:
        raise InputError("--with-images needs a workspace with predictions. A published board holds no images.")
    return overlays


def _stored_mask(stored: StoredEntry, name: str, case: Case | None) -> Path | None:
    if case is None or name not in stored.score_ids:
        return None
    path = stored.run.mask(stored.evaluation, case.id)
    return path if path.exists() else None
