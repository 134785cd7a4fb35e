"""Getting a public dataset onto the disk, from its host or from the user's own archives."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from benchkit.common.atomic import atomic_folder
from benchkit.common.errors import InputError
from benchkit.common.files import cached_folder, digest, file_digest, read_cached, user_cache, visible, walk, write_json
from benchkit.common.progress import say
from benchkit.data.dataset import Listing
from benchkit.data.sources.archives import is_archive, unpack
from benchkit.data.sources.catalog import Source
from benchkit.data.sources.download import Remote, download

LOCAL, VERIFIED = "local copy", "checksum-verified archive"
RECEIPT = ".benchkit-download.json"


def data_root(data_dir: Path | str | None) -> Path:
    return Path(data_dir or os.environ.get("BENCHKIT_DATA") or user_cache() / "data").expanduser().absolute()


def existing_folder(source: Source, root: Path) -> Path | None:
    folders = (root / name for name in (source.name, source.part_of) if name)
    return next((folder for folder in folders if folder.is_dir() and visible(folder)), None)


def read_source(source: Source, root: Path, channels: Sequence[str] | None) -> tuple[Listing, str]:
    """The dataset's listing and its origin. A folder that exists is only read."""
    folder = existing_folder(source, root) or _download(source, root)
    listing = source.read([folder], channels)
    archives = [path for path in walk(folder) if is_archive(path)]
    if listing.cases or not archives:
        receipt = read_cached(folder / RECEIPT)
        return listing, receipt["origin"] if receipt and receipt["content"] == _content(folder) else LOCAL
    verified = all(any(map(remote.matches, archives)) for remote in source.archives) and not source.series_lists
    return source.read([folder, *map(_unpacked, archives)], channels), VERIFIED if verified else LOCAL


def _unpacked(archive: Path) -> Path:
    return cached_folder(f"unpacked/{file_digest(archive)[:16]}", lambda folder: unpack(archive, folder / archive.stem))


def _download(source: Source, root: Path) -> Path:
    folder, downloads = root / source.name, root / ".downloads" / source.name
    try:
        downloads.mkdir(parents=True, exist_ok=True)
        with FileLock(downloads.with_suffix(".lock")):
            if not existing_folder(source, root):
                say(f"Downloading {source.name} to {folder}. Licence: {source.licence}. Cite: {source.citation}.")
                _assemble(source, folder, downloads)
            shutil.rmtree(downloads, ignore_errors=True)
    except (InputError, OSError) as error:
        files = "".join(f"\n  {remote.url}" for remote in (*source.archives, *source.series_lists))
        series = "\nOpen each .tcia file with the NBIA Data Retriever." if source.series_lists else ""
        raise InputError(
            f"{source.name} is not in {root}, and fetching it failed: {error}\n"
            f"Run the command again to resume, or get these files and put them in {folder}:{files}{series}"
        ) from error
    return folder


def _assemble(source: Source, folder: Path, downloads: Path) -> None:
    archives = [download(remote, downloads) for remote in source.archives]
    for series_list in source.series_lists:
        archives += [
            download(Remote(f"{uid}.zip", source.series_url + uid), downloads)
            for uid in _series(series_list, downloads)
        ]
    with atomic_folder(folder) as scratch:
        for archive in archives:
            try:
                unpack(archive, scratch / archive.stem)
            except InputError:
                archive.unlink()  # or the next attempt would stop at the same file
                raise
        origin = "download, with checksum-verified labels" if source.series_lists else VERIFIED
        write_json(scratch / RECEIPT, {"format": 1, "origin": origin, "content": _content(scratch)})


def _series(series_list: Remote, downloads: Path) -> list[str]:
    path = download(series_list, downloads)
    uids = path.read_text(encoding="utf-8", errors="replace").partition("ListOfSeriesToDownload=")[2].split()
    path.unlink()
    if not uids or not all(re.fullmatch(r"\d+(\.\d+)+", uid) for uid in uids):
        raise InputError(f"{series_list.name} is not a list of series.")
    return uids


def _content(folder: Path) -> str:
    """So that a download which was edited afterwards counts as a local copy."""
    return digest(sorted(file_digest(path) for path in walk(folder) if path.is_file()))
