"""Freeing space: choosing what goes, and removing only what benchkit wrote."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from benchkit.common.errors import InputError, some, unknown
from benchkit.execute.slurm import queue_states
from benchkit.store.entries import StoredEntry, entries_of
from benchkit.store.run import RunFolder
from benchkit.store.workspace import Workspace

CACHE = "cache"
CACHED = ("arrays/*.npy", "cases/*.json", "fingerprints/*.npz", "overlap/*.json")


@dataclass(frozen=True)
class Removal:
    folder: Path
    rows: list[str]
    files: list[Path]
    needs_idle: list[RunFolder]

    @property
    def size(self) -> int:
        return sum(path.lstat().st_size for path in self.files)


def plan_removal(names: Sequence[str], workspace: Workspace) -> list[Removal]:
    """Each name is a model with all its variants, one row's full name, a folder of runs, or the cache."""
    runs = {run: list(entries_of([run])) for run in workspace.runs()}
    whole: set[RunFolder] = set()
    rows: set[Path] = set()
    for name in (name for name in names if name != CACHE):
        by_model = {run for run in runs if (job := run.job()) and job.method.name == name}
        by_row = {stored.path for entries in runs.values() for stored in entries if stored.entry.model == name}
        if not by_model and not by_row:
            by_model = {run for run in runs if name and _lies_in(run, Path(name), workspace)}
            if not by_model:
                known = {stored.entry.model for entries in runs.values() for stored in entries}
                raise InputError(f"{unknown('model', name, known)} Nor is it a folder of runs in {workspace.root}.")
        whole, rows = whole | by_model, rows | by_row
    removals = []
    for run, entries in runs.items():
        going = [stored for stored in entries if run in whole or stored.path in rows]
        if run in whole or going:
            labels = sorted({stored.entry.model for stored in going})
            removals.append(Removal(run.path, labels, _files(run, going, entries), [run]))
    if CACHE in names:
        cached = [path for pattern in CACHED for path in workspace.cache.glob(pattern)]
        removals.append(Removal(workspace.cache, [], cached, list(runs)))
    return removals


def remove(removals: Sequence[Removal], workspace: Workspace) -> None:
    runs = list(dict.fromkeys(run for removal in removals for run in removal.needs_idle))
    with workspace.lock("plan"):
        queued = queue_states(runs)
        if busy := [run.path for run in runs if run in queued or run.is_running()]:
            raise InputError(f"Nothing was removed, because these are running or queued: {some(busy, 3)}.")
        for removal in removals:
            with ExitStack() as held:
                if (run := RunFolder(removal.folder)) in runs:
                    try:
                        held.enter_context(run.lock().acquire(timeout=0))
                    except Timeout as error:
                        raise InputError(f"{run.path} has just started, so it and the rest stay.") from error
                for path in removal.files:
                    path.unlink(missing_ok=True)
            if not run.job_file.exists():
                (run.path / ".lock").unlink(missing_ok=True)
            _prune({folder for path in removal.files for folder in path.parents}, workspace)


def _lies_in(run: RunFolder, folder: Path, workspace: Workspace) -> bool:
    """The workspace itself and what lies above it are no folders of runs: a stray `.` must not take them all."""
    try:
        wanted = folder.expanduser().resolve()
    except OSError:
        return False
    return wanted.is_relative_to((workspace.root / "runs").resolve()) and run.path.resolve().is_relative_to(wanted)


def _files(run: RunFolder, going: list[StoredEntry], entries: list[StoredEntry]) -> list[Path]:
    """A fit stays while any other row uses it."""
    if len(going) == len(entries):
        return run.own_files()
    unused = {stored.evaluation for stored in going} - {stored.evaluation for stored in entries if stored not in going}
    return [*(stored.path for stored in going), *(path for name in unused for path in run.result_files(name))]


def _prune(folders: set[Path], workspace: Workspace) -> None:
    for folder in sorted(folders, reverse=True):
        if workspace.root in folder.parents[1:]:
            with suppress(OSError):  # it holds something of the user's
                folder.rmdir()
