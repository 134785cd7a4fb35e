"""Unpacking archives that cannot be trusted."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from benchkit.common.errors import InputError

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz")
MAX_UNPACKED_BYTES = 100 * 2**30
MAX_RATIO = 20  # scans pack to about a half
ALWAYS_ALLOWED_BYTES = 2**30  # an archive of nothing but masks packs a thousandfold


class Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes] | None]


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES) and path.is_file()


def unpack(archive: Path, folder: Path) -> None:
    """Every member's name and size is checked before anything is written."""
    limit = min(MAX_UNPACKED_BYTES, max(ALWAYS_ALLOWED_BYTES, MAX_RATIO * archive.stat().st_size))
    try:
        with _members(archive) as listed:
            members, total = [], 0
            for member in listed:
                name = PureWindowsPath(member.name)  # which splits at both kinds of slash
                if name.anchor or ".." in name.parts:
                    raise InputError(f"{archive} would unpack '{member.name}' outside its folder.")
                if (total := total + member.size) > limit:
                    raise InputError(f"{archive} would unpack to over {limit:,} bytes, far past its size.")
                members.append((folder.joinpath(*name.parts), member))
            for target, member in members:
                target.parent.mkdir(parents=True, exist_ok=True)
                source = member.open()
                assert source is not None
                with source, target.open("wb") as file:
                    shutil.copyfileobj(source, file)  # both formats stop at the size that they declared
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(f"{archive} is damaged or cut short ({error}). Download it again.") from error
    except (NotImplementedError, RuntimeError) as error:
        raise InputError(
            f"{archive} is encrypted, or packed in a way that Python cannot read. Unpack it yourself."
        ) from error


@contextmanager
def _members(archive: Path) -> Iterator[Iterator[Member]]:
    if archive.name.lower().endswith(".zip"):
        with zipfile.ZipFile(archive) as zipped:
            files = (info for info in zipped.infolist() if not info.is_dir())
            yield (Member(info.filename, info.file_size, partial(zipped.open, info)) for info in files)
    else:
        with tarfile.open(archive) as tarred:
            yield (_tar_member(archive, tarred, info) for info in tarred if not info.isdir())


def _tar_member(archive: Path, tarred: tarfile.TarFile, info: tarfile.TarInfo) -> Member:
    if not info.isfile():
        raise InputError(f"{archive} holds the link or device '{info.name}', which could lead outside it.")
    return Member(info.name, info.size, partial(tarred.extractfile, info))
