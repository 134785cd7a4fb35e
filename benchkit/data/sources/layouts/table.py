"""A CSV list of cases, as people and spreadsheets save it."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from benchkit.common.errors import InputError

# Passing over a column such as "Patient ID" would put one patient on both sides of a split.
ALIASES = {"subject": "patient", "centre": "site", "center": "site", "mask": "label"}
MAX_BYTES = 50_000_000
Row = dict[str, str]


def cell_path(table: Path, cell: str) -> Path:
    return table.parent / Path(cell.replace("\\", "/")).expanduser()


def read_table(path: Path, required: Sequence[str], optional: Sequence[str]) -> tuple[dict[int, Row], list[str]]:
    """The wanted cells of each line below the header, as text, and the lines that make no sense."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over 50 MB, too large for a list of cases.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        for delimiter in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            for cells in reader:
                header = [_column(cell, [*required, *optional]) for cell in cells]
                if set(required) <= set(header):
                    lines = {n: [cell.strip() for cell in row] for n, row in enumerate(reader, reader.line_num + 1)}
                    return _rows(path, header, lines, [*required, *optional])
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not UTF-8 text. In Excel, save it as 'CSV UTF-8'.") from error
    raise InputError(f"{path} has no header line with the columns {', '.join(required)}.")


def _column(cell: str, wanted: Sequence[str]) -> str:
    plain = "".join(filter(str.isalnum, cell.lower()))
    for name in (plain, *(plain.removesuffix(ending) for ending in ("id", "path", "file", "name", "s"))):
        if ALIASES.get(name, name) in wanted:
            return ALIASES.get(name, name)
    return ""


def _rows(
    path: Path, header: list[str], lines: dict[int, list[str]], wanted: Sequence[str]
) -> tuple[dict[int, Row], list[str]]:
    if doubled := [name for name in wanted if header.count(name) > 1]:
        raise InputError(f"{path} has more than one column for {doubled[0]}. Rename or remove the others.")
    rows, problems = {}, []
    for line, cells in lines.items():
        if any(cells[len(header) :]):
            problems.append(f"{path} line {line} has more cells than the header. Quote any that hold commas.")
        elif any(cells) and [_column(cell, wanted) for cell in cells] != header:
            rows[line] = dict.fromkeys(wanted, "") | dict(zip(header, cells, strict=False))
    return rows, problems
