"""The source files that an outside method is made of, found without importing them."""

import ast
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from benchkit.common.files import digest, file_digest

OWN_PACKAGES = ("benchkit",)


def source_files(module: str, file: Path | None = None) -> dict[str, Path]:
    """A module, and the modules of its own package or of the user's that it imports, even inside functions."""
    found: dict[str, Path] = {}
    package = module.partition(".")[0]
    pending = [(module, file)] if file else list(_locate(module))
    while pending:
        name, path = pending.pop()
        if name in found or not (name.partition(".")[0] == package or is_local(path)):
            continue
        found[name] = path
        for imported in _imports(name, path):
            if imported.partition(".")[0] not in (*OWN_PACKAGES, *sys.stdlib_module_names):
                pending += _locate(imported)
    return found


def source_digest(files: dict[str, Path]) -> str:
    return digest(sorted(file_digest(path) for path in files.values()))


def is_local(path: Path) -> bool:
    libraries = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    return not any(path.is_relative_to(folder) for folder in libraries)


def _locate(module: str) -> Iterator[tuple[str, Path]]:
    """The file of a module and of each package above it."""
    parts = module.split(".")
    folders: Sequence[str] | None = None
    for depth in range(1, len(parts) + 1):
        name = ".".join(parts[:depth])
        spec = PathFinder.find_spec(parts[depth - 1], folders)
        if spec is None and folders is None:
            with suppress(ValueError):  # already imported, by a loader that left no spec
                spec = find_spec(name)  # an editable install has a finder of its own
        if spec is None:
            return
        if spec.origin and spec.has_location:
            yield name, Path(spec.origin)
        folders = list(spec.submodule_search_locations or [])


def _imports(module: str, path: Path) -> Iterator[str]:
    if path.suffix != ".py":
        return
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= (package.count(".") + 1 if package else 0):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            yield from (
                arg.value
                for arg in node.args[:1]
                if isinstance(arg, ast.Constant) and isinstance(arg.value, str) and arg.value[:1].isalpha()
            )
