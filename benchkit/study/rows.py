"""The text that names a row or a grid of rows: `unet[width=8|16,recipe.optimiser=adamw]`."""

import itertools
import json
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from pydantic import JsonValue

from benchkit.common.errors import InputError
from benchkit.common.records import Options

MAX_VARIANTS = 1000
WITH_OPTIONS = re.compile(r"([\w.+-]+|.*?:\w+)\s*\[(\s*[\w.]+\s*=.*)\]", re.DOTALL)
TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|.', re.DOTALL)
NEEDS_NO_QUOTES = re.compile(r'[^\s,|"\[\]{}]+')


@dataclass(frozen=True)
class RowRequest:
    model: str
    choices: Mapping[str, tuple[str, ...]]  # the values to try for each option

    @classmethod
    def parse(cls, text: str) -> Self:
        text = text.strip()
        if not (found := WITH_OPTIONS.fullmatch(text)):
            if re.search(r"[\[\]]", text.rpartition(":")[2]):
                raise InputError(f"--models {text}: write MODEL[OPTION=VALUE,...], in quotes in a shell.")
            return cls(text, {})
        choices: dict[str, tuple[str, ...]] = {}
        for item in split_outside_brackets(found[2], ","):
            option, _, values = (part.strip() for part in item.partition("="))
            if not option or not values:
                raise InputError(f"--models {text}: write {item} as OPTION=VALUE, with | between the values of a grid.")
            if option in choices:
                raise InputError(f"--models {text} gives {option} twice. For a grid, write {option}=A|B.")
            choices[option] = tuple(map(_unquoted, split_outside_brackets(values, "|")))
        if (count := math.prod(map(len, choices.values()))) > MAX_VARIANTS:
            raise InputError(f"The grid of {found[1]} has {count:,} rows, and the limit is {MAX_VARIANTS:,}.")
        return cls(found[1], choices)

    @classmethod
    def single(cls, model: str, settings: Options) -> Self:
        return cls(model, {option: (typed(value),) for option, value in settings.items()})

    def variants(self) -> list[Options]:
        return [dict(zip(self.choices, values, strict=True)) for values in itertools.product(*self.choices.values())]

    def __str__(self) -> str:
        options = ",".join(f"{option}={'|'.join(map(_quoted, values))}" for option, values in self.choices.items())
        return f"{self.model}[{options}]" if options else self.model


def members(text: str) -> list[RowRequest]:
    """One request, or those of an ensemble such as `unet+cdanet`. A path may have a plus sign of its own."""
    if "+" not in text or os.path.isfile(text.rpartition(":")[0]):  # noqa: PTH113 (Path's raises on long text)
        return [RowRequest.parse(text)]
    parts: list[str] = []
    for part in split_outside_brackets(text, "+", keep_empty=True):
        if parts and "/" in parts[-1] and ":" not in parts[-1] and "[" not in parts[-1]:
            parts[-1] += f"+{part}"
        else:
            parts.append(part)
    if not all(parts):
        raise InputError(f"--models {text}: write an ensemble as MODEL+MODEL.")
    return list(map(RowRequest.parse, parts))


def typed(value: JsonValue) -> str:
    """A value as a user would type it."""
    if value is None:
        return "none"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def split_outside_brackets(text: str, separator: str, keep_empty: bool = False) -> list[str]:
    parts, depth = [""], 0
    for token in TOKEN.findall(text):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == separator and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part.strip() or keep_empty]


def _quoted(value: str) -> str:
    return value if NEEDS_NO_QUOTES.fullmatch(value) else json.dumps(value, ensure_ascii=False)


def _unquoted(value: str) -> str:
    try:
        return json.loads(value) if value.startswith('"') else value
    except ValueError as error:
        raise InputError(f"--models: {value} is not a whole quoted text.") from error
