"""`data list`, `fetch`, `check`, `overlap` and `export`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import benchkit
from benchkit.cli import options as shared
from benchkit.cli.options import argument, option
from benchkit.cli.output import check_csv, print_frame, save_csv, tell
from benchkit.common.errors import counted

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer(help="Get, check, compare and export datasets.", no_args_is_help=True)


@app.command("list")
def list_datasets(data_dir: shared.DataDir = None) -> None:
    """List the named datasets."""
    found = benchkit.datasets(data_dir)
    print_frame(found.assign(on_disk=found["on_disk"].map({True: "yes", False: "no"})).drop(columns="citation"))


@app.command()
def fetch(name: Annotated[str, argument("A name from `benchkit data list`.")], data_dir: shared.DataDir = None) -> None:
    """Download a named dataset, and check it."""
    _summarise(benchkit.fetch(name, data_dir))


@app.command()
def check(
    dataset: shared.DatasetArgument,
    labels: shared.Labels = None,
    align: shared.Align = None,
    channels: shared.Channels = None,
    data_dir: shared.DataDir = None,
) -> None:
    """Open every case, and report all problems or else a summary."""
    _summarise(benchkit.check_data(dataset, labels=labels, align=align, channels=channels, data_dir=data_dir))


@app.command()
def overlap(
    first: shared.DatasetArgument,
    second: Annotated[str | None, argument("Leave out to look within the first.")] = None,
    out: Annotated[Path | None, option("FILE.csv", "Write the pairs.")] = None,
    labels: shared.Labels = None,
    align: shared.Align = None,
    data_dir: shared.DataDir = None,
) -> None:
    """Find duplicate scans by their content."""
    from benchkit.data.cohort.overlap import Duplicate

    check_csv(out, Duplicate._fields)
    pairs = benchkit.overlap(first, second, labels=labels, align=align, data_dir=data_dir)
    if len(pairs):
        print_frame(pairs)
    tell([f"Found {counted(len(pairs), 'pair')} of duplicate scans."])
    save_csv(pairs, out)


@app.command()
def export(
    dataset: shared.DatasetArgument,
    out: Annotated[Path, option("DIR", "A new folder. nnU-Net wants a name such as Dataset501_Prostate.")],
    split: shared.Split = "kfold",
    labels: shared.Labels = None,
    align: shared.Align = None,
    channels: shared.Channels = None,
    data_dir: shared.DataDir = None,
) -> None:
    """Write a dataset and its folds in nnU-Net's raw layout."""
    benchkit.export_data(dataset, out, split=split, labels=labels, align=align, channels=channels, data_dir=data_dir)
    tell([f"Wrote {out}. After nnU-Net's preprocessing, copy splits_final.json into its preprocessed folder."])


def _summarise(cases: pd.DataFrame) -> None:
    def spread(values: pd.Series) -> str:
        return f"{values.median():.4g} ({values.min():.4g} to {values.max():.4g})"

    measures = {"slices": "slices", "pixel_mm": "row_mm", "slice_mm": "slice_mm", "gland_ml": "gland_ml"}
    by_site = cases.round(2).replace({"site": {"": "not given"}}).groupby("site")
    print_frame(by_site.agg(cases=("case", "count"), **{k: (v, spread) for k, v in measures.items()}).reset_index())
    tell(cases.attrs["notes"])
