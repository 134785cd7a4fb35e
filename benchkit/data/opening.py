"""From what the user typed after `--dataset` to checked datasets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchkit.common.errors import InputError, some, unknown
from benchkit.common.files import visible
from benchkit.common.progress import say
from benchkit.data.check import check
from benchkit.data.dataset import About, Dataset, Listing
from benchkit.data.formats.align import check_alignment
from benchkit.data.labels import LabelMap
from benchkit.data.sources.catalog import ALIASES, PHANTOM, SOURCES
from benchkit.data.sources.fetch import data_root, read_source
from benchkit.data.sources.layouts import decathlon, manifest
from benchkit.data.sources.phantom import cached_phantom

NAMES = (*SOURCES, *ALIASES, PHANTOM)


@dataclass(frozen=True)
class Reading:
    """The options that every command which opens datasets shares."""

    data_dir: Path | str | None = None
    labels: str | None = None
    align: str | None = None
    channels: Sequence[str] | None = None


def open_datasets(specs: Sequence[str | Path], reading: Reading, cache: Path | None = None) -> list[Dataset]:
    """`reading.labels` describes the datasets that have no map of their own or, if all do, the first."""
    check_alignment(reading.align)
    labels = LabelMap.parse(reading.labels) if reading.labels else None
    for spec in specs:
        if str(spec).lower() not in NAMES and not Path(spec).expanduser().exists():
            raise InputError(f"{unknown('dataset', str(spec), NAMES)} No such file or folder exists either.")
    listed = [list_cases(spec, reading) for spec in specs]
    relabel = [index for index, (listing, _) in enumerate(listed) if listing.labels is None] or [0]
    datasets, errors = [], []
    for index, (listing, about) in enumerate(listed):
        if labels and index in relabel:
            listing = replace(listing, labels=labels)
        elif listing.unclear_labels:
            listing.problems.append(listing.unclear_labels)
        cases = [replace(files, align=files.align or reading.align) for files in listing.cases]
        try:
            dataset = check(replace(listing, cases=cases), about, cache)
            datasets.append(replace(dataset, path="" if about.public else str(Path(specs[index]).resolve())))
        except InputError as error:
            errors.append(str(error))
    if errors:
        raise InputError("\n".join(errors))
    return datasets


def list_cases(spec: str | Path, reading: Reading) -> tuple[Listing, About]:
    name = ALIASES.get(str(spec).lower(), str(spec).lower())
    channels = [channel.lower() for channel in reading.channels or ()] or None
    if name == PHANTOM:
        about = About(PHANTOM, public=True, synthetic=True, origin="generated", licence="MIT")
        return manifest.read(cached_phantom(), channels), about
    if source := SOURCES.get(name):
        listing, origin = read_source(source, data_root(reading.data_dir), channels)
        if channels and tuple(channels) != listing.channels:
            listing.problems.append(f"it has only the channel {', '.join(listing.channels)}.")
        return listing, About(name, public=True, origin=origin, licence=source.licence, citation=source.citation)
    path = Path(spec).expanduser().absolute()
    tables = [entry for entry in visible(path) if entry.suffix.lower() == ".csv"] if path.is_dir() else [path]
    if plain := decathlon.plain_folders(path):
        if others := [table.name for table in tables if not manifest.is_one(table)]:
            say(f"{some(others)} has no case, image and label columns, so no patient or site is read from it.")
        tables = [table for table in tables if table.name not in others]
        if len(tables) > 1:
            raise InputError(f"{path} holds several manifests: {some(table.name for table in tables)}. Give one.")
    if plain and not tables:
        listing = decathlon.read_plain(path, plain, channels)
    elif len(tables) == 1 and not (path / "imagesTr").is_dir():
        listing = manifest.read(tables[0], channels)
    else:
        listing = decathlon.read([path], channels)
        if not listing.name:
            raise InputError(f"{path} is no dataset. Give a CSV manifest, or a folder with images and labels.")
    # A folder that happens to be called promise12 must not pass for the public dataset.
    return listing, About(f"{listing.name}-local" if listing.name.lower() in NAMES else listing.name)
