"""Importing a plugin so that the code which runs is the code that was hashed."""

import importlib
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from benchkit.common.files import digest
from benchkit.plugins.reads import Reads, Watcher, changed_files
from benchkit.plugins.sources import Source, is_built_in, is_local

_added_folders: set[str] = set()
_imported: dict[str, tuple[Source, dict[str, str]]] = {}  # each plugin's source, and what importing it read


def library_path() -> list[str]:
    """`sys.path` without the plugins' folders, so that no job sees another plugin's modules."""
    return [folder for folder in sys.path if folder and folder not in _added_folders]


def locate(target: str) -> Source:
    """The source of `FILE.py`, of `MODULE`, or of `FOLDER/MODULE`. Nothing is imported."""
    if is_built_in(target) and not target.endswith(".py"):
        return Source.of(target)
    path = Path(target)
    _search_first(str(path.parent) if "/" in target else None)
    importlib.invalidate_caches()
    source = Source.of(f"benchkit_plugin_{digest(target)}", path) if path.suffix == ".py" else Source.of(path.name)
    if source.entry not in source.modules:
        raise ModuleNotFoundError(f"No module named '{source.entry}'")
    return source


def import_source(source: Source) -> ModuleType:
    if not source.outside:
        return importlib.import_module(source.entry)
    earlier, reads = _imported.get(source.entry, (source, {}))
    edited = earlier != source or bool(changed_files(reads, source.root))
    stale = {str(earlier.root / name) for name in reads} if edited else set()
    for name, module in list(sys.modules.items()):
        file = _file_of(module)
        if file in stale or (name in source.outside and (edited or file != str(source.modules[name]))):
            del sys.modules[name]
    if source.entry not in sys.modules:
        watcher = Watcher(source, Reads())
        with watcher.watching():
            if source.file:
                _execute_file(source.entry, source.file)
            importlib.import_module(source.entry)
        reads = watcher.reads.files
    _imported[source.entry] = (source, reads)
    return sys.modules[source.entry]


@contextmanager
def in_place_of_loaded(folder: Path) -> Iterator[None]:
    """While a copy of a plugin is in use, the modules that this process has of the same names stand aside."""
    copied = [path.relative_to(folder).with_suffix("") for path in folder.rglob("*.py")]
    tops, stems = {path.parts[0] for path in copied}, {path.name for path in copied}
    aside = {
        name: sys.modules.pop(name)
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] in tops or (name in stems and _file_of(module) and is_local(Path(_file_of(module))))
    }
    search_path = list(sys.path)
    try:
        yield
    finally:
        sys.path[:] = search_path
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] in tops or _file_of(module).startswith(str(folder)):
                del sys.modules[name]
        sys.modules.update(aside)


def _file_of(module: object) -> str:
    """Without `getattr`, which makes a lazy module import."""
    return vars(module).get("__file__") or "" if isinstance(module, ModuleType) else ""


def _search_first(folder: str | None) -> None:
    """As Python does for a script. Another plugin's folder may hold modules of the same names."""
    first = [folder] if folder else []
    _added_folders.update(set(first) - set(sys.path))
    sys.path[:] = [*first, *(other for other in sys.path if other != folder and other not in _added_folders)]


def _execute_file(name: str, file: Path) -> None:
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
