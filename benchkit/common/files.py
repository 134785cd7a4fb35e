"""JSON files, digests, safe file names and folder listings."""

import hashlib
import json
import os
import re
import shutil
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock

from benchkit.common.atomic import atomic, atomic_folder
from benchkit.common.errors import InputError

MAX_TOML_BYTES = 1_000_000


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def copy_file(source: Path, target: Path) -> None:
    with atomic(target) as scratch:
        shutil.copyfile(source, scratch)


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as JSON: {error}") from error


def read_toml(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_TOML_BYTES:
            raise InputError(f"{path} is over 1 MB, too large for a study or a recipe.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as TOML: {error}") from error


def read_cached(path: Path) -> Any:
    """A record that can be made again: None when it is missing or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def digest(*values: Any) -> str:
    """A short stable hash of JSON values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def user_cache() -> Path:
    return Path(os.environ.get("BENCHKIT_CACHE") or platformdirs.user_cache_path("benchkit"))


def cached_folder(name: str, fill: Callable[[Path], object]) -> Path:
    """A folder in the user's cache, filled once however many processes ask for it."""
    folder = user_cache() / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with atomic_folder(folder) as scratch:
                fill(scratch)
    return folder


def safe_name(text: str) -> str:
    """One path component for a user's text. Different texts give different names."""
    cleaned = re.sub(r"[^A-Za-z0-9_.-]+", "_", text).strip("._-")[:80]
    return text if cleaned == text and text else f"{cleaned}-{digest(text)[:8]}".lstrip("-")


def visible(folder: Path) -> list[Path]:
    """A folder's entries, without the litter that operating systems and archivers leave."""
    return sorted(p for p in folder.iterdir() if not p.name.startswith(".") and p.name != "__MACOSX")


def walk(folder: Path) -> Iterator[Path]:
    """Every visible file and folder below `folder`, following links but never round a loop."""
    seen = {folder.resolve()}
    pending = [folder]
    while pending:
        for entry in visible(pending.pop(0)):
            yield entry
            if entry.is_dir() and entry.resolve() not in seen:
                seen.add(entry.resolve())
                pending.append(entry)
