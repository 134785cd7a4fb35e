"""Cases and datasets, as a reader lists them and as they are once checked."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from benchkit.common.errors import InputError
from benchkit.common.files import digest
from benchkit.data.formats.align import on_grid
from benchkit.data.formats.io import read_scan
from benchkit.data.formats.masks import Mask, read_mask
from benchkit.data.labels import LabelMap
from benchkit.data.volume import Volume

RESAMPLED = "label resampled to its scan's grid"


@dataclass(frozen=True)
class CaseFiles:
    """Where a case's files are, and how to read them."""

    id: str
    image: list[tuple[Path, int]]  # for each channel, a file and the channel within it
    label: Path
    patient: str = ""
    site: str = ""
    align: str | None = None
    erratum: tuple[int, int] | None = None  # a mask that holds only the first value should hold the second
    second_label: Path | None = None
    declared: LabelMap | None = None  # what numbers a mask's named segments

    def read(self) -> tuple[Volume, Mask, list[str]]:
        """The scan, its mask on that grid, and what was done to them."""
        problems = []
        try:
            scan = read_scan(self.image)
        except InputError as error:
            problems.append(str(error))
        try:
            mask = read_mask(self.label, self.declared, lambda: read_scan(self.image) if problems else scan)
        except InputError as error:
            problems.append(str(error))
        if problems:
            raise InputError(" ".join(dict.fromkeys(problems)))
        volume, resampled = on_grid(mask.volume, scan, self.label, self.align)
        repairs, values = [*scan.remarks, *volume.remarks], mask.values
        if resampled and mask.volume.header != "certain":  # DICOM leaves empty frames out, which is no repair
            repairs.append(RESAMPLED)
        if self.erratum and values == self.erratum[:1]:
            wrong, right = self.erratum
            volume, values = volume.with_array((volume.array > 0).astype("uint8") * right), (right,)
            repairs.append(f"label {wrong} corrected to {right} (known erratum)")
        return scan, Mask(volume, values, mask.named_zones), repairs


@dataclass(frozen=True)
class Listing:
    """What a reader found, before any volume is opened."""

    cases: list[CaseFiles]
    labels: LabelMap | None = None
    channels: tuple[str, ...] = ("t2",)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    name: str = ""
    unclear_labels: str = ""  # why the dataset's own description cannot be used without --labels


@dataclass(frozen=True)
class Case:
    """A checked case. Reading it again refuses files that have changed since.

    Args:
        files: Where it lies, with its id, patient and site.
        labels: What the values in its mask's file mean.
        image_digest: Of the scan's voxels and spacing.
        label_digest: Likewise of the mask, in the file's own numbering.
        shape: (z, y, x).
        spacing: (z, y, x), in millimetres.
        gland_ml: The labelled volume.
    """

    files: CaseFiles
    labels: LabelMap
    image_digest: str
    label_digest: str
    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    gland_ml: float

    @property
    def id(self) -> str:
        return self.files.id

    @property
    def site(self) -> str:
        return self.files.site

    @property
    def digest(self) -> str:
        """Of the scan and its labels: a key for `Trainer.cached`."""
        return digest(self.image_digest, self.label_digest, str(self.labels))

    def read_scan(self) -> Volume:
        """The scan alone, (channel, z, y, x): the label file is not opened."""
        return self._unchanged(read_scan(self.files.image), self.image_digest)

    def read(self) -> tuple[Volume, Volume]:
        """The scan, and its labels numbered by class."""
        scan, (mask, _, _), _ = self.files.read()
        self._unchanged(scan, self.image_digest)
        self._unchanged(mask, self.label_digest)
        return scan, mask.with_array(self.labels.apply(mask.array))

    def _unchanged(self, volume: Volume, expected: str) -> Volume:
        if volume.digest() != expected:
            raise InputError(f"Case {self.id} has changed since this job was planned. Run the command again.")
        return volume


def sites_of(cases: Iterable[Case]) -> tuple[str, ...]:
    return tuple(sorted({case.site for case in cases if case.site}))


@dataclass(frozen=True)
class About:
    """What a board says of a dataset. Holds no path and no case id of a private dataset."""

    name: str
    public: bool = False  # whether case ids may be published
    synthetic: bool = False
    origin: str = "local copy"
    licence: str = ""
    citation: str = ""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dataset:
    about: About
    cases: tuple[Case, ...]
    labels: LabelMap
    channels: tuple[str, ...]
    path: str = ""  # of a dataset that was not given by name

    @property
    def name(self) -> str:
        return self.about.name
