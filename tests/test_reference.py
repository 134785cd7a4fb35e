import ast

from docs import reference
from tests.helpers import REPOSITORY


def test_the_reference_is_current_and_covers_every_argument():
    assert reference.page() == reference.PAGE.read_text(), "run `python docs/reference.py`"


def test_built_in_models_import_only_public_names():
    imported = {
        f"{node.module}.{alias.name}"
        for folder in ("baselines", "cdanet")
        for path in (REPOSITORY / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("benchkit")
        if not node.module.startswith(("benchkit.baselines", "benchkit.cdanet"))
        for alias in node.names
    }
    assert imported - reference.public().keys() == set()
