"""Finding methods: by entry point, as `file.py:NAME`, or as `package.module:NAME`."""

from collections.abc import Mapping, Sequence
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from benchkit.common.errors import InputError, unknown
from benchkit.plugins.importing import import_plugin, is_built_in
from benchkit.plugins.method import Method
from benchkit.plugins.model import Model
from benchkit.plugins.slices import from_network

GROUP = "benchkit.models"


class BrokenPlugin(InputError):
    """A plugin exists but cannot be imported."""


def installed() -> dict[str, EntryPoint]:
    """Built-in models come first, and no plugin can take one's name."""
    points = sorted(entry_points(group=GROUP), key=lambda point: (not is_built_in(point.module), point.name))
    found: dict[str, EntryPoint] = {}
    for point in points:
        found.setdefault(point.name, point)
    return found


def find_model(spec: str) -> Model:
    points = installed()
    if spec.lower() in points and spec not in points:
        spec = spec.lower()
    if spec in points:
        name, target, attribute = spec, points[spec].module, points[spec].attr
    elif ":" in spec or spec.endswith(".py"):
        target, _, attribute = spec.rpartition(":")
        if not target or not attribute.isidentifier():
            raise InputError(f"Say which class or factory of '{spec}' to use, as in my_net.py:MyNet.")
        name = attribute
        if target.endswith(".py"):
            target = str(Path(target).expanduser().absolute())
            spec = f"{target}:{attribute}"
            if not Path(target).is_file():
                raise InputError(f"{target} does not exist.")
    else:
        raise unknown("model", spec, points)
    try:
        module, source = import_plugin(target, installed=spec in points)
        method = as_method(getattr(module, attribute))
    except (Exception, SystemExit) as error:
        raise BrokenPlugin(f"Model {name} cannot be loaded from {target}: {type(error).__name__}: {error}") from error
    return Model(name, spec, method, source, method)


def select_models(specs: Sequence[str], settings: Mapping[str, Any]) -> tuple[list[Model], list[str]]:
    """The models with their `MODEL.OPTION` settings, and a message for each plugin that is broken."""
    models: dict[str, Model] = {}
    broken: dict[str, str] = {}
    for spec in (name for typed in specs for name in (installed() if typed == "all" else [typed])):
        try:
            model = find_model(spec)
        except BrokenPlugin as error:
            broken[spec.rpartition(":")[2]] = str(error)
            continue
        if models.setdefault(model.name, model).spec != model.spec:
            raise InputError(f"Two models are called {model.name}. Rename one.")
    if not models:
        raise InputError("\n".join(broken.values()) or "Name at least one model, or all.")
    chosen: dict[str, dict[str, Any]] = {name: {} for name in (*models, *broken)}
    for key, value in settings.items():
        name, _, option = key.rpartition(".")
        if name not in chosen:
            raise InputError(f"--set {key}: {unknown('model', name, models)} Write --set MODEL.OPTION=VALUE.")
        chosen[name][option] = value
    return [model.configured(chosen[name]) for name, model in models.items()], list(broken.values())


def as_method(plugin: Any) -> Method:
    if isinstance(plugin, Method):
        return plugin
    if isinstance(plugin, type) and issubclass(plugin, Method):
        return plugin()
    if not callable(plugin) or hasattr(plugin, "_parameters"):
        raise TypeError("it must be a Method, or a network class or factory that takes (in_channels, classes)")
    return from_network(plugin)
