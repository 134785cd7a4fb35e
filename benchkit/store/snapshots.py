"""A run's copies of its plugin and of the files that its options name, with which it predicts on its own."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from benchkit.common.errors import InputError
from benchkit.common.files import copy_file, file_digest
from benchkit.common.records import write_record
from benchkit.plugins.options import FILE, file_token
from benchkit.plugins.row import Row
from benchkit.store.records import SourceRecord
from benchkit.store.run import RunFolder

CODE = "code"


def take_snapshot(run: RunFolder, rows: Iterable[Row]) -> SourceRecord:
    """The rows share one fit. Of an earlier snapshot, which may be a stranger's, only option files are kept."""
    earlier = run.snapshot()
    options = {token: name for token, name in earlier.options.items() if _stands_for(token, run.source / name)}
    files = {name: file_digest(run.source / name) for name in options.values()}
    wanted: dict[str, Path] = {}
    entry, attribute = "", ""
    for row in rows:
        for token, path in row.files.items():
            if path.is_file() and token not in options:
                wanted[options.setdefault(token, f"options/{token.removeprefix(FILE)}/{path.name}")] = path
        if not row.plugin.is_built_in:
            source = row.plugin.source
            entry, attribute = source.file.name if source.file else source.entry, row.plugin.attribute
            read = {name: source.root / name for name, found in run.reads().files.items() if found and name[0] != "/"}
            wanted |= {f"{CODE}/{name}": path for name, path in (read | source.layout()).items()}
    for name, path in wanted.items():
        files[name] = file_digest(path)
        if not _is_intact(run.source / name, files[name]):
            copy_file(path, run.source / name)
    for outdated in {run.source / name for name in earlier.files.keys() - files.keys()} & set(run.own_files()):
        outdated.unlink()
    record = SourceRecord(entry=entry, attribute=attribute, options=options, files=files)
    if files:
        write_record(run.source_file, record)
    return record


def unpack_snapshot(run: RunFolder, record: SourceRecord, folder: Path) -> None:
    """Copy the recorded files and no others, so that nothing which was slipped in beside them is imported."""
    for name in (*record.files, *record.options.values(), record.entry):
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InputError(f"{run.source_file} names {name}, which is outside the run.")
    for name, expected in record.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if not (run.source / name).is_file() or not _is_intact(
            shutil.copyfile(run.source / name, folder / name), expected
        ):
            raise InputError(f"{run.source / name} is missing, or is not the file that the run was trained with.")


def _stands_for(token: str, path: Path) -> bool:
    return ".." not in path.parts and path.is_file() and file_token(path) == token


def _is_intact(path: Path, expected: str) -> bool:
    return path.is_file() and file_digest(path) == expected
