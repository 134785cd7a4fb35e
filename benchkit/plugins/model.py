"""A method under a name, with the user's options applied."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, get_type_hints

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from benchkit.common.errors import InputError, unknown
from benchkit.common.files import digest, file_digest
from benchkit.plugins.method import Method


@dataclass(frozen=True)
class Model:
    name: str
    spec: str  # what finds it again in another process
    defaults: Method
    source: str  # a digest of an outside method's files; empty for a built-in, which has its version
    method: Method
    settings: dict[str, Any] = field(default_factory=dict)

    def configured(self, settings: Mapping[str, Any]) -> Self:
        values = {option: self._parse(option, value) for option, value in settings.items()}
        try:
            method = replace(self.method, **values)
        except ValueError as error:
            raise InputError(f"{self.name}: {error}.") from error
        return replace(self, method=method, settings=self.settings | to_jsonable_python(values))

    @cached_property
    def options(self) -> dict[str, Any]:
        return option_values(self.method)

    @property
    def fit_identity(self) -> dict[str, Any]:
        inference = {option.name for option in fields(self.method) if option.metadata.get("inference")}
        training = {name: value for name, value in self.options.items() if name not in inference}
        return {"name": self.name, "version": self.method.version, "source": self.source, "options": training}

    @property
    def inference_options(self) -> dict[str, Any]:
        return {name: value for name, value in self.options.items() if name not in self.fit_identity["options"]}

    @property
    def config(self) -> str:
        return digest(self.fit_identity, self.inference_options)[:8]

    @property
    def changes(self) -> dict[str, Any]:
        defaults = option_values(self.defaults)
        return {name: value for name, value in self.options.items() if value != defaults[name]}

    @property
    def label(self) -> str:
        """The row's name, which shows the options that differ from the defaults."""
        return f"{self.name} ({', '.join(assignments(self.changes))})" if self.changes else self.name

    def _parse(self, option: str, value: Any) -> Any:
        names = [known.name for known in fields(self.method)]
        if option not in names:
            raise unknown(f"{self.name} option", option, names)
        adapter: TypeAdapter[Any] = TypeAdapter(get_type_hints(type(self.method))[option])
        text = value.strip() if isinstance(value, str) else ""
        try:
            if text.startswith(("[", "{")):
                parsed = adapter.validate_json(text)
            elif text.lower() in ("none", "null") and not isinstance(getattr(self.defaults, option), str):
                parsed = adapter.validate_python(None)
            else:
                parsed = adapter.validate_python(text or value)
        except ValidationError as error:
            raise InputError(f"{self.name}.{option}={value}: {error.errors()[0]['msg']}.") from error
        if isinstance(parsed, Path) and not (parsed := parsed.expanduser().absolute()).is_file():
            raise InputError(f"{self.name}.{option}: {parsed} is not a file.")
        return parsed


def option_values(method: Method) -> dict[str, Any]:
    """As JSON values that hold no path and no memory address."""
    values = {option.name: getattr(method, option.name) for option in fields(method)}
    return {
        name: f"file:{file_digest(value)[:12]}"
        if isinstance(value, Path)
        else to_jsonable_python(value, fallback=lambda other: re.sub(r" at 0x\w+", "", repr(other)))
        for name, value in values.items()
    }


def assignments(options: Mapping[str, Any]) -> list[str]:
    """Options as the user would type them."""
    return [
        f"{name}={str(value).lower() if value is None or isinstance(value, bool) else value}"
        for name, value in options.items()
    ]
