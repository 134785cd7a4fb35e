"""Typed records, and the one way that they reach the disk and come back."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, JsonValue, TypeAdapter, ValidationError

from benchkit.common.errors import InputError
from benchkit.common.files import read_json, write_json

Options = dict[str, JsonValue]
"""The type of JSON values by name."""
Kind = TypeVar("Kind")


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="constants")


adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def write_record(path: Path, record: object, kind: Any = None, indent: int | None = 1) -> None:
    """`kind` is the record's type, where that is a container of records."""
    write_json(path, adapter(kind or type(record)).dump_python(record, mode="json"), indent)


def parse_record(raw: object, kind: type[Kind], path: Path) -> Kind:
    try:
        return adapter(kind).validate_python(raw)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from error


def read_record(path: Path, kind: type[Kind]) -> Kind:
    return parse_record(read_json(path), kind, path)


def read_optional(path: Path, kind: type[Kind]) -> Kind | None:
    """A record that can be made again: None when it is missing or damaged."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        return adapter(kind).validate_python(json.loads(path.read_bytes()))
    return None
