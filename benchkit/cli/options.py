"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from benchkit.common.errors import InputError

DATASET_HELP = "A named dataset, a CSV manifest, or a folder of images and labels."


def option(metavar: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, **more)


def switch(flag: str, text: str) -> Any:
    return typer.Option(flag, help=text)


def argument(text: str) -> Any:
    return typer.Argument(help=text)


DatasetArgument = Annotated[str, argument(DATASET_HELP)]
Dataset = Annotated[str, option("NAME|PATH", DATASET_HELP)]
DataDir = Annotated[Path | None, option("DIR", "Where named datasets live. Default: BENCHKIT_DATA, or your cache.")]
WorkspaceDir = Annotated[Path | None, option("DIR", "Default: BENCHKIT_WORKSPACE, or ./benchkit-runs.")]
Labels = Annotated[str | None, option("MAP", "What mask values mean, as in pz=1,tz=2+3,background=4.")]
PredLabels = Annotated[str | None, option("MAP", "The predictions' values, if they differ from the references'.")]
Align = Annotated[str | None, option("voxel|world", "For a mask whose header is displaced or lost.")]
Channels = Annotated[str | None, option("NAME,...", "Image channels, as in t2,adc. Default: t2.")]
SPLIT = option("kfold|site|source|FILE", "Five folds, each site left out, each site alone, or a saved split.")
Split = Annotated[str, SPLIT]
Folds = Annotated[str | None, option("all|0,1", "Which folds. With --split site or source, they are the sites' names.")]
Plugin = Annotated[str | None, option("FILE.py:NAME", "The plugin's code, for a run made by someone else.")]
Trust = Annotated[bool, switch("--trust", "Execute the copy of a plugin in a run made by someone else.")]


def assignments(items: Iterable[str], flag: str) -> dict[str, str]:
    parsed: dict[str, str] = {}
    for item in items:
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals or not key:
            raise InputError(f"{flag} {item}: write KEY=VALUE.")
        if parsed.setdefault(key, value) != value:
            raise InputError(f"{flag} gives {key} two values. For a row with each, write 'MODEL[OPTION=A|B]'.")
    return parsed
