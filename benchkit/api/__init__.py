"""The Python API beneath the command line. Import its functions from `benchkit`."""

from collections.abc import Sequence
from pathlib import Path

Names = str | Path | int | Sequence[str | Path | int]
