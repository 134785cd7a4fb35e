"""Which plugins a stored run may have imported for it."""

from contextlib import suppress
from pathlib import Path

from benchkit.common.files import digest, user_cache, write_text
from benchkit.plugins.model import Model
from benchkit.plugins.registry import installed


def remember(model: Model) -> None:
    """Record that this user has asked for this code, so that `predict` may import it for a stored run."""
    if model.spec not in installed():
        with suppress(OSError):  # a read-only home only means that `predict` will ask
            write_text(_trust_file(model.spec), model.spec)


def is_trusted(spec: str) -> bool:
    return spec in installed() or _trust_file(spec).exists()


def _trust_file(spec: str) -> Path:
    return user_cache() / "plugins" / digest(spec)
