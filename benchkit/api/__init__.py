"""The Python API beneath the command line. Import its functions from `benchkit`."""

import os
from collections.abc import Sequence
from pathlib import Path

Names = str | Path | int | Sequence[str | Path | int]


def as_list(names: Names | None) -> list[str]:
    """A list, or text with commas as on the command line. A path that exists is never split."""
    if isinstance(names, str) and not os.path.exists(names):  # noqa: PTH110 (Path's raises on long text)
        return [name.strip() for name in names.split(",") if name.strip()]
    return [] if names is None else list(map(str, [names] if isinstance(names, str | Path | int) else names))
