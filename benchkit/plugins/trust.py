"""Which code a stored run may have executed for it: only what this user has run before."""

from contextlib import suppress
from pathlib import Path

from benchkit.common.files import digest, user_cache, write_text
from benchkit.plugins.registry import installed


def remember(code: str) -> None:
    """`code` is a plugin's spec, or the digest of a snapshot."""
    if not is_trusted(code):
        with suppress(OSError):  # a read-only home only means that `predict` will ask
            write_text(_trust_file(code), code)


def is_trusted(code: str) -> bool:
    return code in installed() or _trust_file(code).exists()


def _trust_file(code: str) -> Path:
    return user_cache() / "plugins" / digest(code)
