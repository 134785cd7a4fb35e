"""Importing an outside plugin so that the code which runs is the code that was hashed."""

import importlib
import importlib.util
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from benchkit.common.files import digest
from benchkit.plugins.sources import OWN_PACKAGES, is_local, source_digest, source_files

_added_folders: set[str] = set()


def is_built_in(module: str) -> bool:
    return module.partition(".")[0] in OWN_PACKAGES and not module.endswith(".py")


def library_path() -> list[str]:
    """`sys.path` without the plugins' folders, so that no job sees another plugin's modules."""
    return [folder for folder in sys.path if folder and folder not in _added_folders]


def import_plugin(target: str, installed: bool) -> tuple[ModuleType, str]:
    """A module from its name or its file, and the digest of its source."""
    if is_built_in(target):
        return importlib.import_module(target), ""
    file = Path(target) if target.endswith(".py") else None
    name = f"benchkit_plugin_{digest(target)}" if file else target
    if not installed:
        _search_first(str(file.parent if file else Path.cwd()))
    importlib.invalidate_caches()
    files = source_files(name, file)
    source = source_digest(files)
    edited = getattr(sys.modules.get(name), "__benchkit_source__", source) != source
    for module_name, path in files.items():
        if edited or getattr(sys.modules.get(module_name), "__file__", None) != str(path):
            sys.modules.pop(module_name, None)
            # Bytecode is matched by size and whole seconds, so it can outlive a quick edit.
            if is_local(path):
                with suppress(OSError):
                    Path(importlib.util.cache_from_source(str(path))).unlink()
    if file and name not in sys.modules:
        _execute_file(name, file)
    module = importlib.import_module(name)
    vars(module)["__benchkit_source__"] = source
    return module, source


def _search_first(folder: str) -> None:
    """As Python does for a script. Another plugin's folder may hold modules of the same names."""
    if folder not in sys.path:
        _added_folders.add(folder)
    sys.path[:] = [folder, *(other for other in sys.path if other != folder and other not in _added_folders)]


def _execute_file(name: str, file: Path) -> None:
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
