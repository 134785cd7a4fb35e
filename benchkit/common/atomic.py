"""Files and folders that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

PARTIAL_PREFIX = ".partial-"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only once it is whole and on disk."""
    scratch = _scratch_for(path)
    try:
        yield scratch
        _flush(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Replace no file until all are whole and on disk."""
    scratches = {path: _scratch_for(path) for path in contents}
    try:
        for path, scratch in scratches.items():
            scratch.write_bytes(contents[path])
            _flush(scratch)
        for path, scratch in scratches.items():
            scratch.replace(path)
    finally:
        for scratch in scratches.values():
            scratch.unlink(missing_ok=True)


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `folder`, which must be missing or empty, once it is whole."""
    scratch = folder.absolute().with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}")
    scratch.mkdir(parents=True)
    try:
        yield scratch
        scratch.replace(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _scratch_for(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}-{path.name}")


def _flush(path: Path) -> None:
    with path.open("rb+") as written:
        os.fsync(written.fileno())
