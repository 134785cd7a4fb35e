"""One file over HTTP, with resume, a checksum and progress."""

from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import requests

from benchkit.common.errors import InputError
from benchkit.common.files import file_digest
from benchkit.common.progress import bars

ATTEMPTS = 3
TIMEOUT_SECONDS = 30
MAX_BYTES = 20 * 2**30


@dataclass(frozen=True)
class Remote:
    name: str
    url: str
    checksum: str = ""  # such as "sha256:1502…"
    size: int = MAX_BYTES

    def matches(self, path: Path) -> bool:
        algorithm, _, expected = self.checksum.partition(":")
        return bool(expected) and file_digest(path, algorithm) == expected


def download(remote: Remote, folder: Path) -> Path:
    """The file appears under its name only when whole. Until then its part waits to be resumed."""
    path, part = folder / remote.name, folder / f"{remote.name}.part"
    if path.exists():
        return path
    folder.mkdir(parents=True, exist_ok=True)
    for _ in range(ATTEMPTS):
        try:
            _continue(remote, part)
        except requests.RequestException as error:
            cause = str(error) if isinstance(error, requests.HTTPError) else type(error).__name__
            continue
        if not remote.checksum or remote.matches(part):
            return part.replace(path)
        part.unlink()
        cause = "its checksum is wrong"
    raise InputError(f"{remote.name} could not be downloaded: {cause}.")


def _continue(remote: Remote, part: Path) -> None:
    # Without a checksum, nothing would show that two parts came from different files.
    start = part.stat().st_size if part.exists() and remote.checksum else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with requests.get(remote.url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if start and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            start = 0
        length = int(response.headers.get("Content-Length", 0))
        with part.open("ab" if start else "wb") as file, bars() as progress:
            task = progress.add_task(remote.name, total=start + length or None, completed=start)
            for chunk in response.iter_content(1 << 16):
                if file.tell() + len(chunk) > remote.size:
                    part.unlink()
                    raise InputError(f"{remote.name} is larger than the {remote.size:,} bytes expected.")
                progress.advance(task, file.write(chunk))
