"""The source files that a method is made of, found without importing them."""

import ast
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Self

from benchkit.common.files import digest
from benchkit.common.syntax import content_digest, syntax_tree

BUILT_IN_MODELS = ("benchkit.baselines", "benchkit.cdanet")


@dataclass(frozen=True)
class Source:
    """A module, and the modules of its own package or of the user's that it imports, even inside functions."""

    entry: str
    file: Path | None  # where the plugin was given as a file, and so has no module name of its own
    modules: dict[str, Path]
    digest: str

    @classmethod
    def of(cls, entry: str, file: Path | None = None) -> Self:
        found: dict[str, Path] = {}
        package = entry.partition(".")[0]
        pending = [(entry, file)] if file else list(_locate(entry))
        while pending:
            name, path = pending.pop()
            top = name.partition(".")[0]
            is_its_own = is_built_in(name) if top == "benchkit" else top == package or is_local(path)
            if name not in found and is_its_own:
                found[name] = path
                for imported in _imports(name, path):
                    if is_built_in(imported) or imported.partition(".")[0] not in (
                        "benchkit",
                        *sys.stdlib_module_names,
                    ):
                        pending += _locate(imported)
        contents = {"" if path == file else name: content_digest(path) for name, path in found.items()}
        return cls(entry, file, found, digest(contents))

    @property
    def outside(self) -> dict[str, Path]:
        """The modules that are not benchkit's."""
        return {name: path for name, path in self.modules.items() if not is_built_in(name)}

    @property
    def root(self) -> Path:
        """The folder that it is imported from."""
        return self.file.parent if self.file else _root_of(self.entry, self.modules[self.entry])

    def layout(self) -> dict[str, Path]:
        """Its modules by the relative paths that they import from."""
        return {
            path.relative_to(path.parent if path == self.file else _root_of(name, path)).as_posix(): path
            for name, path in self.outside.items()
        }


def is_built_in(module: str) -> bool:
    return f"{module}.".startswith(tuple(f"{package}." for package in BUILT_IN_MODELS))


def is_local(path: Path) -> bool:
    """Whether a file is the user's own, and not of an installed library."""
    return not {"site-packages", "dist-packages"} & set(path.parts) and not str(path).startswith(_libraries())


@cache
def _libraries() -> tuple[str, ...]:
    return tuple(f"{folder}/" for folder in (*site.getsitepackages(), sysconfig.get_path("stdlib")))


def _root_of(module: str, path: Path) -> Path:
    return path.parents[module.count(".") + (path.stem == "__init__")]


def _locate(module: str) -> Iterator[tuple[str, Path]]:
    """The file of a module and of each package above it."""
    parts = module.split(".")
    folders: Sequence[str] | None = None
    for depth in range(1, len(parts) + 1):
        name = ".".join(parts[:depth])
        spec = PathFinder.find_spec(parts[depth - 1], folders) if name != "benchkit" else None
        if spec is None and folders is None:
            with suppress(ValueError):  # already imported, by a loader that left no spec
                spec = find_spec(name)  # an editable install has a finder of its own
        if spec is None:
            return
        if spec.origin and spec.has_location:
            yield name, Path(spec.origin)
        folders = list(spec.submodule_search_locations or [])


def _imports(module: str, path: Path) -> Iterator[str]:
    if path.suffix == ".py":
        yield from _imported_by(syntax_tree(path), module if path.name == "__init__.py" else module.rpartition(".")[0])


@cache
def _imported_by(tree: ast.AST, package: str) -> list[str]:
    names: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= (package.count(".") + 1 if package else 0):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names += (f"{base}.{alias.name}" for alias in node.names)
    return names
