"""A CSV list of cases, as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from benchkit.common.errors import InputError, some
from benchkit.common.progress import say

ID_ENDING = r"(id|uid|number|num|no|nr|code|key|identifier|ref|idx|index)?"
# Passing over a column such as "Patient ID" would put one patient on both sides of a split.
ALIASES = {"subject": "patient", "centre": "site", "center": "site", "mask": "label"}
# Taken only where no column has one of the names above.
LOOSE_NAMES = {
    "patient": re.compile(
        r"(anon|pseudo)?(patient|pat|pt|subject|subj|participant|person|mrn|pid|pseudonym)" + ID_ENDING
    ),
    "site": re.compile(
        r"(site|centre|center|hospital|institution|institute|clinic)(name|code|id)?|(site|centre|center)" + ID_ENDING
    ),
}
MAX_BYTES = 50_000_000
Row = dict[str, str]


class NoHeader(InputError):
    pass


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
                    return _rows(
                        path, cells, _with_loose_names(path, cells, header, optional), lines, [*required, *optional]
                    )
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not UTF-8 text. In Excel, save it as 'CSV UTF-8'.") from error
    raise NoHeader(f"{path} has no header line with the columns {', '.join(required)}.")


def _plain(cell: str) -> str:
    return "".join(filter(str.isalnum, cell.lower()))


def _with_loose_names(path: Path, cells: list[str], header: list[str], optional: Sequence[str]) -> list[str]:
    for name in (name for name in LOOSE_NAMES if name in optional and name not in header):
        header = [
            old or (name if LOOSE_NAMES[name].fullmatch(_plain(c)) else "")
            for c, old in zip(cells, header, strict=True)
        ]
    unused = [cell.strip() for cell, name in zip(cells, header, strict=True) if cell.strip() and not name]
    if unused and (absent := [name for name in LOOSE_NAMES if name in optional and name not in header]):
        say(f"{path.name} has no {' or '.join(absent)} column. If it is one of {some(unused)}, rename that.")
    return header


def _column(cell: str, wanted: Sequence[str]) -> str:
    plain = _plain(cell)
    for name in (plain, *(plain.removesuffix(ending) for ending in ("id", "path", "file", "name", "s"))):
        if ALIASES.get(name, name) in wanted:
            return ALIASES.get(name, name)
    return ""


def _rows(
    path: Path, titles: list[str], header: list[str], lines: dict[int, list[str]], wanted: Sequence[str]
) -> tuple[dict[int, Row], list[str]]:
    if doubled := [name for name in wanted if header.count(name) > 1]:
        raise InputError(f"{path} has more than one column for {doubled[0]}. Rename or remove the others.")
    rows, problems = {}, []
    for line, cells in lines.items():
        if any(cells[len(header) :]):
            problems.append(f"{path} line {line} has more cells than the header. Quote any that hold commas.")
        elif any(cells) and list(map(_plain, cells)) != list(map(_plain, titles)):
            rows[line] = dict.fromkeys(wanted, "") | dict(zip(header, cells, strict=False))
    return rows, problems
