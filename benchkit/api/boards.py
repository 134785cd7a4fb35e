"""Building boards, and putting outside masks on them."""

from collections.abc import Sequence
from pathlib import Path

from benchkit.api import Names
from benchkit.common.errors import InputError
from benchkit.data.opening import Reading
from benchkit.execute.external import store_submission
from benchkit.execute.submission import prepare_submission
from benchkit.leaderboards.analysis.board import Board
from benchkit.leaderboards.analysis.view import View
from benchkit.leaderboards.stored import RECORD, read_board
from benchkit.store.entries import board_records
from benchkit.store.run import RunFolder
from benchkit.store.workspace import Workspace
from benchkit.study.study import as_list
from benchkit.tracking.mirror import Mirror


def leaderboard(
    *sources: str | Path,
    out: str | Path | None = None,
    trained_on: Names | None = None,
    tested_on: Names | None = None,
    split: Names | None = None,
    folds: Names | None = None,
    profile: Names | None = None,
    budget: Names | None = None,
    models: Names | None = None,
    metrics: Names | None = None,
    structures: Names | None = None,
    spread: str | None = None,
    focus: str | None = None,
    with_images: bool = False,
    notes: Sequence[str] = (),
) -> Board:
    """Combine workspaces and published boards. The result's `leaderboard` and `scores` are DataFrames.

    Args:
        *sources: Workspaces and published boards. Default: the workspace.
        out: A folder to publish the board in.
        trained_on: Only the fits on these datasets, as the board names them.
        tested_on: Only the scores on these datasets.
        split: Only these of `kfold`, `site`, `source` and `file`.
        folds: Only these folds.
        profile: Only the fits of these profiles.
        budget: Only the fits with these numbers of training slices.
        models: Only these rows, in this order. A model's name takes its variants, if it has no plain row.
        metrics: Those of the main tables. Default: `dsc`, `rvd`, `sa`, `or`, `ur`, `ppv` and `sensitivity`.
        structures: Those to set side by side, such as `pz,tz`. Default: the gland, then its zones.
        spread: What stands with each mean: `ci`, the default, or `sd`.
        focus: Compare every row with this one, and not with the leader.
        with_images: Add contours over patients' scans to the page.
        notes: Statements for every reader of the board.
    """
    if with_images and out is None:
        raise InputError("--with-images adds pictures to the page, so it needs --out.")
    view = View.of(as_list(models), as_list(metrics), as_list(structures), spread)
    scope = {"trained-on": trained_on, "tested-on": tested_on, "split": split, "profile": profile, "budget": budget}
    scope["folds"] = None if as_list(folds) == ["all"] else folds
    records, workspaces, notes = [], [], list(notes)
    for source in [Path(source) for source in sources] or [Workspace.at(None).root]:
        if (source / RECORD).exists() and not Workspace.at(source).exists():
            published = read_board(source)
            records += published.records
            notes += published.notes
        else:
            workspaces.append(Workspace.at(source).existing())
            records += board_records(workspaces[-1])
    board = Board(records, focus, notes, view, {flag: as_list(values) for flag, values in scope.items()})
    if not board.tables:
        raise InputError("There are no results to rank yet. Runs made with --validate stay off the board.")
    if out is not None:
        from benchkit.leaderboards.index import refresh_index
        from benchkit.leaderboards.publish import publish  # matplotlib is slow to import
        from benchkit.leaderboards.render.overlays import board_overlays

        publish(board, Path(out), board_overlays(board, workspaces) if with_images else None)
        refresh_index(Path(out).absolute().parent)
    return board


def index_boards(folder: str | Path) -> Path:
    """Write a page that lists the published boards in a folder's subfolders. Returns its path.

    Args:
        folder: Gets `index.html`, which publishing one of those boards then keeps up to date.
    """
    from benchkit.leaderboards.index import write_index

    return write_index(Path(folder))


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
    """Put a folder of masks on the board as an external row. Returns its tables, and the cases it lacks.

    Args:
        name: The row's name.
        predictions: A folder of masks, named like the cases.
        dataset: A named dataset, a CSV manifest, or a folder of images and labels.
        trained_on: A dataset, or a description of one. Default: `dataset` itself, by cross-validation.
        split: `kfold`, `site`, `source`, or a JSON file of folds.
        folds: Default: those that the folder has masks for.
        labels: What mask values mean, as in `pz=1,tz=2`.
        pred_labels: The predictions' values, if they differ from the references'.
        align: `voxel` or `world`, for a mask whose header is displaced or lost.
        data_dir: Where named datasets live. Default: `BENCHKIT_DATA`, or your cache folder.
        workspace: Default: `BENCHKIT_WORKSPACE`, or `./benchkit-runs`.
        mlflow: Whether to bring the MLflow mirror up to date.
    """
    space = Workspace.at(workspace)
    space.create()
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


def show(run: str | Path, case: str, out: str | Path, *, model: str | None = None, trust: bool = False) -> None:
    """Draw one of a run's test cases: every stage for a method that can, contours otherwise.

    Args:
        run: A run's folder.
        case: One of its test cases, by id or pseudonym.
        out: A `.png`, `.pdf`, `.svg` or `.jpg` file.
        model: The plugin's code as `FILE.py:NAME`, for a run made by someone else.
        trust: Execute the run's own copy of its plugin, although you did not train it.
    """
    from benchkit.execute.drawing import draw_case  # matplotlib is slow to import

    draw_case(RunFolder(Path(run)), case, Path(out), model, trust)
