"""A CSV manifest: `case,image,label`, and optionally `patient,site`."""

from collections.abc import Sequence
from pathlib import Path

from benchkit.data.dataset import CaseFiles, Listing
from benchkit.data.sources.layouts.description import choose_channels, described, read_description
from benchkit.data.sources.layouts.table import NoHeader, cell_path, read_table

REQUIRED = ("case", "image", "label")
OPTIONAL = ("patient", "site")
GENERIC_NAMES = ("cases", "manifest", "dataset", "data")


def is_one(path: Path) -> bool:
    try:
        read_table(path, REQUIRED, ())
    except NoHeader:
        return False
    return True


def read(path: Path, channels: Sequence[str] | None = None) -> Listing:
    sidecar = next(filter(Path.is_file, [path.with_suffix(".json")]), path.with_name("dataset.json"))
    description = read_description(sidecar)
    chosen = choose_channels(description, channels)
    rows, problems = read_table(path, REQUIRED, OPTIONAL)
    cases = []
    for line, row in rows.items():
        if empty := [column for column in REQUIRED if not row[column]]:
            problems.append(f"{path} line {line} has no {' or '.join(empty)}.")
            continue
        image = [(cell_path(path, row["image"]), number) for number in chosen.values()]
        cases.append(CaseFiles(row["case"], image, cell_path(path, row["label"]), row["patient"], row["site"]))
    name = path.resolve().parent.name if path.stem.lower() in GENERIC_NAMES else path.stem
    return described(Listing(cases, channels=tuple(chosen), problems=problems, name=name), description, sidecar)
