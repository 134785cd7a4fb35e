"""The folder that `predict` writes into, where it replaces only its own masks of the same scans."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import pandas as pd

from benchkit.common.csvs import read_csv, write_csv
from benchkit.common.errors import InputError
from benchkit.common.files import file_digest, safe_name
from benchkit.common.records import Frozen, read_optional, write_record
from benchkit.data.volume import Volume
from benchkit.store.records import Versioned

OWN_COLUMNS = ["case", "mask", "gland_ml"]


class WrittenMask(Frozen):
    scan: str
    sha256: str


class MasksRecord(Versioned):
    masks: dict[str, WrittenMask] = {}


class MaskFolder:
    def __init__(self, path: Path, ending: str = ".nii.gz") -> None:
        self._ending = ending
        self.path, self._table_file, self._record_file = path, path / "volumes.csv", path / ".benchkit-masks.json"
        self._table = self._earlier_table()
        self._written = dict((read_optional(self._record_file, MasksRecord) or MasksRecord()).masks)

    def objection(self, name: str, scan: Volume) -> str:
        """Why this scan's mask may not be written, or ""."""
        path = self._mask(name)
        if not path.exists():
            return ""
        written = self._written.get(path.name)
        if written is None or not path.is_file() or written.sha256 != file_digest(path):
            return f"{path} is not as `predict` wrote it, and would be overwritten. Move it, or give another --out."
        if written.scan != scan.digest():
            return f"{path} is of another scan called {name}, and would be overwritten. Rename the scan."
        return ""

    def add(self, name: str, scan: Volume, write: Callable[[Path], None], figures: Mapping[str, float]) -> pd.DataFrame:
        """Returns the mask's line of `volumes.csv`."""
        path = self._mask(name)
        write(path)
        self._written[path.name] = WrittenMask(scan=scan.digest(), sha256=file_digest(path))
        write_record(self._record_file, MasksRecord(masks=self._written))
        line = pd.DataFrame([{"case": name, "mask": path.name, **figures}]).round(3)
        self._table = pd.concat([self._table[self._table["mask"] != path.name].astype(object), line.astype(str)])
        write_csv(self._table, self._table_file)
        return line

    def _mask(self, name: str) -> Path:
        return self.path / f"{safe_name(name)}{self._ending}"

    def _earlier_table(self) -> pd.DataFrame:
        if not self._table_file.exists():
            return pd.DataFrame(columns=OWN_COLUMNS)
        with suppress(ValueError):  # not even a CSV file
            if set(OWN_COLUMNS) <= set(earlier := read_csv(self._table_file)):
                return earlier
        raise InputError(
            f"{self._table_file} is not as `predict` wrote it, and would be overwritten. Give another --out."
        )
