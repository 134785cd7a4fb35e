"""Getting, checking, comparing and exporting datasets."""

from pathlib import Path

import pandas as pd

from benchkit.api import Names
from benchkit.common.errors import unknown
from benchkit.data.cohort.cohort import Cohort
from benchkit.data.cohort.overlap import Duplicate, find_duplicates
from benchkit.data.cohort.splits import make_split
from benchkit.data.export import export_dataset
from benchkit.data.opening import NAMES, Reading, open_datasets
from benchkit.data.sources.catalog import ALIASES, PHANTOM, SOURCES
from benchkit.data.sources.fetch import data_root, existing_folder
from benchkit.study.study import as_list

Place = str | Path | None


def datasets(data_dir: Place = None) -> pd.DataFrame:
    """The named datasets, and whether each is on disk.

    Args:
        data_dir: Where named datasets live. Default: `BENCHKIT_DATA`, or your cache folder.
    """
    root = data_root(data_dir)
    rows = [(s.name, s.summary, bool(existing_folder(s, root)), s.licence, s.citation) for s in SOURCES.values()]
    rows.append((PHANTOM, "15 synthetic scans from three sites; zones; generated on first use", True, "MIT", ""))
    return pd.DataFrame(rows, columns=["dataset", "summary", "on_disk", "licence", "citation"])


def fetch(name: str, data_dir: Place = None) -> pd.DataFrame:
    """Download a named dataset unless it is on disk, then check it.

    Args:
        name: One from `datasets()`.
        data_dir: Where named datasets live. Default: `BENCHKIT_DATA`, or your cache folder.
    """
    if name.lower() not in NAMES:
        raise unknown("dataset", name, {*NAMES, *ALIASES})
    return check_data(name, data_dir=data_dir)


def check_data(
    dataset: str | Path,
    *,
    labels: str | None = None,
    align: str | None = None,
    channels: Names | None = None,
    data_dir: Place = None,
) -> pd.DataFrame:
    """A line for each case, or an `InputError` with every problem. `attrs["notes"]` describes the whole.

    Args:
        dataset: A named dataset, a CSV manifest, or a folder of images and labels.
        labels: What mask values mean, as in `pz=1,tz=2`.
        align: `voxel` or `world`, for a mask whose header is displaced or lost.
        channels: Image channels. Default: `t2`.
        data_dir: Where named datasets live. Default: `BENCHKIT_DATA`, or your cache folder.
    """
    (opened,) = open_datasets([dataset], Reading(data_dir, labels, align, as_list(channels)))
    rows = [(c.id, c.files.patient, c.site, *c.shape, *c.spacing, c.gland_ml) for c in opened.cases]
    axes = ["slices", "rows", "columns", "slice_mm", "row_mm", "column_mm"]
    frame = pd.DataFrame(rows, columns=["case", "patient", "site", *axes, "gland_ml"])
    about = opened.about
    name = f"{about.name} (synthetic)" if about.synthetic else about.name
    summary = f"{name}: {len(rows)} cases, {about.origin}, labels {opened.labels}."
    credit = [f"{kind}: {text}." for kind, text in (("Licence", about.licence), ("Cite", about.citation)) if text]
    frame.attrs["notes"] = [summary, *about.notes, *credit]
    return frame


def overlap(
    first: str | Path,
    second: str | Path | None = None,
    *,
    labels: str | None = None,
    align: str | None = None,
    data_dir: Place = None,
) -> pd.DataFrame:
    """Duplicate scans between two datasets, or within one: case_a, case_b, similarity.

    Args:
        first: A named dataset, a CSV manifest, or a folder of images and labels.
        second: Another. Leave it out to look within the first.
        labels: What mask values mean, as in `pz=1,tz=2`.
        align: `voxel` or `world`, for a mask whose header is displaced or lost.
        data_dir: Where named datasets live. Default: `BENCHKIT_DATA`, or your cache folder.
    """
    specs = [first] if second is None or str(second) == str(first) else [first, second]
    opened = open_datasets(specs, Reading(data_dir, labels, align))
    pairs = find_duplicates(opened[0].cases, opened[1].cases if len(opened) > 1 else None)
    return pd.DataFrame(pairs, columns=list(Duplicate._fields))


def export_data(
    dataset: str | Path,
    out: str | Path,
    *,
    split: str | Path = "kfold",
    labels: str | None = None,
    align: str | None = None,
    channels: Names | None = None,
    data_dir: Place = None,
) -> None:
    """Write a dataset in nnU-Net's raw layout, with our folds as `splits_final.json`.

    Args:
        dataset: A named dataset, a CSV manifest, or a folder of images and labels.
        out: A new or empty folder.
        split: `kfold`, `site`, `source`, or a JSON file of folds.
        labels: What mask values mean, as in `pz=1,tz=2`.
        align: `voxel` or `world`, for a mask whose header is displaced or lost.
        channels: Image channels. Default: `t2`.
        data_dir: Where named datasets live. Default: `BENCHKIT_DATA`, or your cache folder.
    """
    (opened,) = open_datasets([dataset], Reading(data_dir, labels, align, as_list(channels)))
    export_dataset(opened, make_split(str(split), opened.cases, Cohort.of(opened, None).groups), Path(out))
