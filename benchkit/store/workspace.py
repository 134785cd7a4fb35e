"""The workspace's folders and files, which are the record of every result."""

import os
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from benchkit.common.errors import InputError
from benchkit.common.files import read_cached, read_json, safe_name, write_json, write_text

WORKSPACE_FORMAT = 1
RUN_FORMAT = 1


def check_format(path: Path, known: int) -> dict[str, Any]:
    record = read_json(path)
    if not isinstance(record, dict) or record.get("format") != known:
        raise InputError(f"{path} is not in format {known}, the one that this release reads. Upgrade benchkit.")
    return record


@dataclass(frozen=True)
class RunFolder:
    """One fit, with all that was predicted and scored from it."""

    path: Path

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def predictions(self) -> Path:
        return self.path / "predictions"

    @property
    def job_file(self) -> Path:
        return self.path / "job.json"

    @property
    def fit_file(self) -> Path:
        return self.path / "fit.json"

    @property
    def history(self) -> Path:
        return self.path / "history.jsonl"

    @property
    def log(self) -> Path:
        return self.path / "log.txt"

    @property
    def failure_file(self) -> Path:
        return self.path / "failure.json"

    @property
    def slurm_file(self) -> Path:
        return self.path / "slurm.json"

    def description(self) -> dict[str, Any]:
        return check_format(self.job_file, RUN_FORMAT)

    def entry_file(self, name: str) -> Path:
        return self.path / "scores" / "entries" / f"{name}.json"

    def entry_files(self) -> list[Path]:
        return sorted(self.entry_file("").parent.glob("[!.]*.json"))

    def scores_file(self, evaluation: str) -> Path:
        return self.path / "scores" / f"{evaluation}.json"

    def read_scores(self, evaluation: str) -> dict[str, Any]:
        return read_cached(self.scores_file(evaluation)) or {}

    def model_files(self) -> dict[str, int]:
        files = sorted(path for path in self.model.rglob("[!.]*") if path.is_file())
        return {path.relative_to(self.model).as_posix(): path.stat().st_size for path in files}

    def is_fitted(self) -> bool:
        fit = read_cached(self.fit_file)
        return fit is not None and fit["files"].items() <= self.model_files().items()

    def lock(self) -> FileLock:
        """The kernel's lock, which ends with its process and which NFS honours across hosts."""
        return FileLock(self.path / ".lock")

    def is_running(self) -> bool:
        if not self.path.exists():
            return False
        try:
            with self.lock().acquire(timeout=0):
                return False
        except Timeout:
            return True
        except OSError:  # a read-only copy of a workspace
            return False

    def record_failure(self, cause: str) -> None:
        with suppress(OSError):  # the cause may be a full disk
            write_json(self.failure_file, {"cause": cause})

    def failure(self) -> str:
        return (read_cached(self.failure_file) or {}).get("cause", "")


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def at(cls, path: Path | str | None) -> Self:
        root = Path(path or os.environ.get("BENCHKIT_WORKSPACE") or "benchkit-runs").expanduser().absolute()
        if root.is_file():
            raise InputError(f"{root} is a file. A workspace is a folder.")
        workspace = cls(root)
        if workspace.exists():
            check_format(workspace.marker, WORKSPACE_FORMAT)
        return workspace

    @property
    def marker(self) -> Path:
        return self.root / "workspace.json"

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    @property
    def id(self) -> str:
        return read_json(self.marker)["id"]

    def exists(self) -> bool:
        return self.marker.is_file()

    def existing(self) -> Self:
        if not self.exists():
            raise InputError(f"{self.root} is not a workspace. Start one with `benchkit run`, or pass --workspace.")
        return self

    def create(self) -> None:
        with self.lock("workspace"):
            if not self.exists():
                if not any(path.name not in ("cache", ".workspace.lock") for path in self.root.iterdir()):
                    write_text(self.root / ".gitignore", "# Holds patients' images and ids\n*\n")
                write_json(self.marker, {"format": WORKSPACE_FORMAT, "id": uuid.uuid4().hex})

    def lock(self, name: str) -> FileLock:
        self.root.mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / f".{name}.lock")

    def run(self, model: str, train_set: str, fold: str, seed: int, key: str) -> RunFolder:
        name = f"{'fold' * fold.isdecimal()}{safe_name(fold)}-s{seed}-{key[:10]}"
        return RunFolder(self.root / "runs" / safe_name(model) / safe_name(train_set) / name)

    def runs(self) -> list[RunFolder]:
        return [RunFolder(path.parent) for path in sorted(self.root.glob("runs/*/*/*/job.json"))]
