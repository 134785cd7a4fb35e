"""What a source file does, apart from how it is commented and laid out."""

import ast
import hashlib
from functools import cache
from pathlib import Path

from benchkit.common.files import file_digest


class _Essentials(ast.NodeTransformer):
    """Drops docstrings, and the block that runs only when the file is a script."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_Pass(self, node: ast.Pass) -> None:
        return None

    def visit_If(self, node: ast.If) -> ast.AST | None:
        is_script = ast.unparse(node.test) == "__name__ == '__main__'" and not node.orelse
        return None if is_script else self.generic_visit(node)


@cache
def _tree(source: bytes) -> ast.AST:
    return _Essentials().visit(ast.parse(source))


@cache
def _digest(source: bytes) -> str:
    # Unparsed, because `ast.dump` changes with each Python release.
    return hashlib.sha256(ast.unparse(_tree(source)).encode()).hexdigest()


def syntax_tree(path: Path) -> ast.AST:
    return _tree(path.read_bytes())


def content_digest(path: Path) -> str:
    """Of a Python file's syntax, or of any other file's bytes. Empty if there is no such file."""
    if not path.is_file():
        return ""
    try:
        return _digest(path.read_bytes()) if path.suffix == ".py" else file_digest(path)
    except (SyntaxError, ValueError):
        return file_digest(path)
