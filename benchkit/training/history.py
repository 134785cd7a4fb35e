"""Training curves, one JSON object a line and readable while a job writes them, and what a stage cost."""

import json
from contextlib import suppress
from pathlib import Path

from benchkit.common.files import write_text
from benchkit.common.records import Frozen


class Point(Frozen):
    stage: str
    step: int
    steps: int
    loss: float
    seconds: float
    slices: int
    learning_rate: float

    @property
    def share(self) -> float:
        return self.step / self.steps

    @property
    def line(self) -> str:
        return json.dumps(self.model_dump()) + "\n"


class StageCost(Frozen):
    seconds: float = 0.0
    slices: int
    steps: int = 0
    parameters: int


def read_history(path: Path) -> list[Point]:
    points = []
    with suppress(FileNotFoundError, ValueError):  # a killed job can leave half a line at the end
        for line in path.read_bytes().splitlines():
            points.append(Point.model_validate_json(line))
    return points


def append(path: Path, point: Point) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(point.line)


def rewind(path: Path, stage: str, step: int) -> None:
    """Forget the points after a checkpoint, which the resumed stage will write again."""
    write_text(path, "".join(point.line for point in read_history(path) if point.stage != stage or point.step <= step))
