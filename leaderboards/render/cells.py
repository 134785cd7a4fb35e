"""A table as plain cells, which every output format shows alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Cell(NamedTuple):
    text: str
    value: float | None = None  # what it sorts by, if not its text
    strong: bool = False


@dataclass
class Sheet:
    title: str
    headings: list[str]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)

    def is_text(self, column: int) -> bool:
        return all(row[column].value is None for row in self.rows)

    def only(self, headings: Sequence[str]) -> "Sheet":
        kept = [column for column, heading in enumerate(self.headings) if heading in headings]
        rows = [[row[column] for column in kept] for row in self.rows]
        return Sheet(self.title, [self.headings[column] for column in kept], rows, self.notes)


BLANK = Cell("–")


def number(value: float | None, form: str, strong: bool = False) -> Cell:
    return BLANK if value is None or math.isnan(value) else Cell(format(value, form), float(value), strong)


def span(low: float, high: float, form: str) -> Cell:
    return BLANK if math.isnan(low) else Cell(f"[{low:{form}}, {high:{form}}]", float(low))


def p_value(value: float) -> Cell:
    return Cell("<0.001", float(value)) if value < 0.001 else number(value, ".3f")
