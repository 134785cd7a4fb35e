"""Noticing the files that a plugin reads as it runs, which its source alone does not tell."""

import ast
import os
import re
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchkit.common.files import user_cache
from benchkit.common.syntax import content_digest, syntax_tree
from benchkit.plugins.sources import Source, is_local

FILE_NAME = re.compile(r"[\w][\w ./-]{0,200}\.[A-Za-z]\w{0,11}")
BENCHKIT = Path(__file__).parent.parent

_watchers: list["Watcher"] = []
_hooked = threading.Event()
_busy = threading.local()


@dataclass
class Reads:
    """Names are relative to the folder that the plugin is imported from."""

    files: dict[str, str] = field(default_factory=dict)  # a missing one has "", since its appearing is a change too
    written: set[str] = field(default_factory=set)  # by the plugin itself, and so no input


class Watcher:
    """Keeps a digest of each file under the plugin's folder that is read, and of each local module that is imported.

    A compiled library opens files unseen, so those that the source or `named` names count from the start.
    """

    def __init__(
        self,
        source: Source,
        reads: Reads,
        ignored: Collection[Path] = (),
        named: Collection[Path] = (),
        on_change: Callable[[Reads], None] | None = None,
    ) -> None:
        self.reads, self._on_change = reads, on_change
        self._root = source.root
        self._folder = self._root if is_local(self._root) else self._root / source.entry.partition(".")[0]
        own = {*ignored, user_cache().absolute(), BENCHKIT}
        self._ignored = {path for path in own if not self._folder.is_relative_to(path)} | {*source.modules.values()}
        self._only_named = {*named, *filter(self.covers, _named_files(source))}

    @contextmanager
    def watching(self) -> Iterator[None]:
        if not _hooked.is_set():  # an audit hook cannot be removed
            _hooked.set()
            sys.addaudithook(_audit)
        for path in sorted(self._only_named):
            self._note(path, writing=False)
        _watchers.append(self)
        try:
            yield
        finally:
            _watchers.remove(self)

    def settle(self) -> None:
        """A file that was never seen to be read, and has changed meanwhile, was written unseen."""
        with unwatched():
            for path in self._only_named:
                if self.reads.files.get(self._name(path)) != content_digest(path):
                    self._note(path, writing=True)

    def covers(self, path: Path) -> bool:
        if not path.is_relative_to(self._folder):
            return path.suffix in (".py", ".pyc") and is_local(path) and self._ignored.isdisjoint((path, *path.parents))
        if not self._ignored.isdisjoint((path, *path.parents)):
            return False
        folders = path.relative_to(self._folder).parts[:-1]
        is_tooling = any(part.startswith(".") or part.endswith((".dist-info", ".egg-info")) for part in folders)
        return not is_tooling and is_local(path) == is_local(self._folder)

    def opened(self, path: Path, writing: bool) -> None:
        if (path in self._only_named or self.covers(path)) and "__pycache__" not in path.parts and not path.is_dir():
            self._only_named.discard(path)
            self._note(path, writing)

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._root) if path.is_relative_to(self._root) else path)

    def _note(self, path: Path, writing: bool) -> None:
        name, reads = self._name(path), self.reads
        if name in reads.written or (name in reads.files and not writing):
            return
        if writing:
            reads.written.add(name)
            reads.files.pop(name, None)
        else:
            reads.files[name] = content_digest(path)
        if self._on_change:
            self._on_change(reads)


@contextmanager
def unwatched() -> Iterator[None]:
    """For benchkit's own reading."""
    earlier, _busy.now = getattr(_busy, "now", False), True
    try:
        yield
    finally:
        _busy.now = earlier


def changed_files(reads: dict[str, str], root: Path) -> list[str]:
    with unwatched():
        return [name for name, digest in reads.items() if content_digest(root / name) != digest]


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "os.rename") or not _watchers or getattr(_busy, "now", False):
        return
    name = arguments[1] if event == "os.rename" else arguments[0]
    if isinstance(name, int):
        return
    path = Path(os.path.abspath(os.fsdecode(name)))  # noqa: PTH100 (resolving would follow links)
    writing = event == "os.rename" or bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
    with unwatched():
        for watcher in _watchers:
            if path.suffix == ".pyc" and path.parent.name == "__pycache__" and watcher.covers(path):
                raise FileNotFoundError(path)  # so that Python reads the source, which bytecode can outlive
            watcher.opened(path, writing)


def _named_files(source: Source) -> Iterator[Path]:
    for module in source.outside.values():
        for node in ast.walk(syntax_tree(module)) if module.suffix == ".py" else ():
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and FILE_NAME.fullmatch(node.value):
                yield Path(os.path.normpath(module.parent / node.value))
