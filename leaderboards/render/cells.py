"""The one table model, which every output format shows alike."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple


class Cell(NamedTuple):
    text: str
    value: float | None = None  # what it sorts by, if not its text
    strong: bool = False
    mark: str = ""  # a sign that a note explains
    aside: str = ""  # a spread or a remark, shown smaller

    @property
    def inline(self) -> str:
        return f"{self.text}{self.mark} {self.aside}".rstrip()


@dataclass
class Sheet:
    title: str
    headings: list[str]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    name: str = ""  # of its file, after its section's
    groups: list[str] = field(default_factory=list)  # a heading above each column's, which neighbours may share
    keys: int = 1  # the first columns, which say what a row is
    ranks: bool = False  # whether its asides are of tests, and not the spreads of scores

    def is_text(self, column: int) -> bool:
        return all(row[column].value is None for row in self.rows)

    @property
    def labels(self) -> list[str]:
        """The headings on one line."""
        return [" ".join(filter(None, pair)) for pair in itertools.zip_longest(self.groups, self.headings)]

    @property
    def spans(self) -> list[tuple[str, int]]:
        """Each group's heading, and how many columns it is over."""
        return [(group, len(list(columns))) for group, columns in itertools.groupby(self.groups)]

    def columns(self, kept: Sequence[int]) -> "Sheet":
        return replace(
            self,
            headings=[self.headings[column] for column in kept],
            rows=[[row[column] for column in kept] for row in self.rows],
            groups=[self.groups[column] for column in kept] if self.groups else [],
        )

    def only(self, headings: Sequence[str]) -> "Sheet":
        return self.columns([column for column, heading in enumerate(self.headings) if heading in headings])

    def panels(self, count: int) -> list["Sheet"]:
        """Up to that many narrower sheets, each with the key columns. No group is parted."""
        rest = range(self.keys, len(self.headings))
        blocks = [list(own) for _, own in itertools.groupby(rest, lambda n: (self.groups and self.groups[n]) or n)]
        size = max(1, math.ceil(len(blocks) / count))
        parts = (itertools.chain(*blocks[first : first + size]) for first in range(0, len(blocks), size))
        return [self.columns([*range(self.keys), *part]) for part in parts] or [self]


BLANK = Cell("–")


def sheet_of(title: str, lines: Sequence[dict[str, Cell]], notes: Sequence[str], name: str, keys: int = 1) -> Sheet:
    """From each row's cells by heading. A row that lacks one gets a blank."""
    headings = list(dict.fromkeys(heading for cells in lines for heading in cells))
    rows = [[cells.get(heading, BLANK) for heading in headings] for cells in lines]
    return Sheet(title, headings, rows, list(notes), name, keys=keys)


def number(value: float | None, form: str, strong: bool = False) -> Cell:
    return BLANK if value is None or math.isnan(value) else Cell(format(value, form), float(value), strong)


def span(low: float, high: float, form: str) -> Cell:
    return BLANK if math.isnan(low) else Cell(f"[{low:{form}}, {high:{form}}]", float(low))


def p_value(value: float) -> Cell:
    return Cell("<0.001", float(value)) if value < 0.001 else number(value, ".3f")
