"""A CSV manifest: `case,image,label`, and optionally `patient,site`."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from benchkit.data.dataset import CaseFiles, Listing
from benchkit.data.layouts.description import choose_channels, described, read_description
from benchkit.data.pairing import folded
from benchkit.errors import InputError

REQUIRED = ("case", "image", "label")
OPTIONAL = ("patient", "site")
# Passing over a column such as "Patient ID" would put one patient on both sides of a split.
ALIASES = {"subject": "patient", "centre": "site", "center": "site", "mask": "label"}
GENERIC_NAMES = ("cases", "manifest", "dataset", "data")
MAX_BYTES = 50_000_000

Row = dict[str, str]


def read(path: Path, channels: Sequence[str] | None = None) -> Listing:
    sidecar = next(filter(Path.is_file, [path.with_suffix(".json")]), path.with_name("dataset.json"))
    description = read_description(sidecar)
    chosen = choose_channels(description, channels)
    rows, problems = read_table(path, REQUIRED, OPTIONAL)
    cases = []
    sites: dict[str, str] = {}
    for line, row in rows.items():
        if empty := [column for column in REQUIRED if not row[column]]:
            problems.append(f"{path} line {line} has no {' or '.join(empty)}.")
            continue
        image = [(cell_path(path, row["image"]), number) for number in chosen.values()]
        site = sites.setdefault(folded(row["site"]), row["site"])
        cases.append(CaseFiles(row["case"], image, cell_path(path, row["label"]), row["patient"], site))
    name = path.resolve().parent.name if path.stem.lower() in GENERIC_NAMES else path.stem
    return described(Listing(cases, channels=tuple(chosen), problems=problems, name=name), description, sidecar)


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
