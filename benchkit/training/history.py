"""Training curves, one JSON object a line, readable while a job writes them."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchkit.common.files import write_text

Point = dict[str, Any]


def read_history(path: Path) -> list[Point]:
    points = []
    with suppress(FileNotFoundError, ValueError):  # a killed job can leave half a line at the end
        for line in path.read_bytes().splitlines():
            points.append(json.loads(line))
    return points


def append(path: Path, point: Point) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(point) + "\n")


def rewind(path: Path, stage: str, step: int) -> None:
    """Forget the points after a checkpoint, which the resumed stage will write again."""
    kept = [point for point in read_history(path) if point["stage"] != stage or point["step"] <= step]
    write_text(path, "".join(json.dumps(point) + "\n" for point in kept))
