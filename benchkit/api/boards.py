"""Building boards, and putting outside masks on them."""

from collections.abc import Sequence
from pathlib import Path

from benchkit.api import Names, as_list
from benchkit.common.atomic import atomic
from benchkit.common.errors import InputError
from benchkit.data.opening import Reading
from benchkit.execute.external import store_submission
from benchkit.execute.submission import prepare_submission
from benchkit.leaderboards.analysis.board import Board
from benchkit.store.entries import board_records
from benchkit.store.results import BoardError
from benchkit.store.workspace import RunFolder, Workspace
from benchkit.tracking.mirror import Mirror


def leaderboard(
    *sources: str | Path,
    out: str | Path | None = None,
    focus: str | None = None,
    with_images: bool = False,
    notes: Sequence[str] = (),
) -> Board:
    """Combine workspaces and published boards. The result's `leaderboard` and `scores` are DataFrames."""
    if with_images and out is None:
        raise InputError("--with-images adds pictures to the page, so it needs --out.")
    records, workspaces, notes = [], [], list(notes)
    try:
        for source in [Path(source) for source in sources] or [Workspace.at(None).root]:
            if (source / "board.json").exists():
                published = Board.read(source)
                records += published.records
                notes += published.notes
            else:
                workspaces.append(Workspace.at(source).existing())
                records += board_records(workspaces[-1])
        board = Board(records, focus, notes)
        if not board.tables:
            raise InputError("There are no results to rank yet. Runs made with --validate stay off the board.")
        if out is not None:
            from benchkit.leaderboards.publish import publish
            from benchkit.leaderboards.render.overlays import board_overlays  # matplotlib is slow to import

            publish(board, Path(out), board_overlays(board, workspaces) if with_images else None)
    except BoardError as error:
        raise InputError(str(error)) from error
    return board


def submit(
    name: str,
    predictions: str | Path,
    dataset: str | Path,
    *,
    trained_on: str | Path | None = None,
    split: str | Path = "kfold",
    folds: Names | None = None,
    labels: str | None = None,
    pred_labels: str | None = None,
    align: str | None = None,
    data_dir: str | Path | None = None,
    workspace: str | Path | None = None,
    mlflow: bool = True,
) -> tuple[Board, list[str]]:
    """Put a folder of masks on the board as an external row. Returns its tables, and the cases it lacks."""
    space = Workspace.at(workspace)
    chosen, reading = None if folds is None else as_list(folds), Reading(data_dir, labels, align)
    submission = prepare_submission(
        name, Path(predictions), dataset, trained_on, str(split), chosen, reading, pred_labels, space.cache
    )
    store_submission(submission, space)
    if mlflow:
        Mirror(space).sync()
    test = submission.target.cohort.info.digest
    board = Board(record for record in board_records(space) if record.entry.conditions.test.digest == test)
    return board, [case.id for fold in submission.folds.values() for case in fold if case.id not in submission.masks]


def show(run: str | Path, case: str, out: str | Path, *, model: str | None = None) -> None:
    """Draw one of a run's test cases: every stage for a method that can, contours otherwise."""
    from benchkit.leaderboards.render.overlays import case_figure

    folder, path = RunFolder(Path(run)), Path(out)
    if not folder.is_fitted():
        raise InputError(f"{run} is not a finished run. `benchkit status` lists their folders.")
    if path.suffix.lower() not in (".png", ".pdf", ".svg", ".jpg"):
        raise InputError(f"{out} must end in .png, .pdf, .svg or .jpg.")
    figure = case_figure(folder, case, model)
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=120)
