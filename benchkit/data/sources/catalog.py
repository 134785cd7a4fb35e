"""The public datasets: where each comes from, how it is read, and whom to credit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchkit.data.dataset import Listing
from benchkit.data.sources.download import Remote
from benchkit.data.sources.layouts import decathlon, nci_isbi, promise12, prostate158

PHANTOM = "phantom"
ALIASES = {"asps13": "nci-isbi"}


@dataclass(frozen=True)
class Source:
    name: str
    summary: str
    read: Callable[[list[Path], Sequence[str] | None], Listing]
    archives: tuple[Remote, ...]
    licence: str
    citation: str
    series_lists: tuple[Remote, ...] = ()  # TCIA manifests, whose series are fetched one by one
    series_url: str = ""
    part_of: str = ""  # a dataset whose folder also holds this one


def _zenodo(record: int, name: str, checksum: str, **size: int) -> Remote:
    return Remote(name, f"https://zenodo.org/records/{record}/files/{name}?download=1", checksum, **size)


def _tcia(name: str, checksum: str = "") -> Remote:
    return Remote(name, f"https://www.cancerimagingarchive.net/wp-content/uploads/{name}", checksum)


PROMISE12_CREDIT = ("Research use, with citation", "Litjens et al. 2014, doi:10.1016/j.media.2013.12.002")
NCI_CREDIT = ("CC BY 3.0", "NCI-ISBI 2013 Challenge, The Cancer Imaging Archive")
PROSTATE158_CREDIT = ("None stated", "Adams et al. 2022, Prostate158, zenodo.org/records/6481141")
NCI_SERIES = "https://nbia.cancerimagingarchive.net/nbia-api/services/v4/getImage?SeriesInstanceUID="
NCI_LISTS = tuple(_tcia(f"ISBI-Prostate-Challenge-{p}.tcia") for p in ("Training", "LeaderBoard", "Testing"))
NCI_LABELS = tuple(
    _tcia(f"NCI-ISBI-2013-Prostate-Challenge-{part}.zip", f"sha256:{checksum}")
    for part, checksum in (
        ("Training", "c3436559b474c60e78633ea98601241f39cb27e30fb9d48b1d29f2821bfbf047"),
        ("Leaderboard", "011945fdd273b2f43f6ba2de8904ad8625800b439dff9d228810b645c65fa0be"),
        ("Test", "53c2969c035974de47bcb2d3fa20c1342c99096faf2fc87a0097ed62e89d32e3"),
    )
)
PROMISE12_SHA = "sha256:150287d0c74cd0105d8b70b43af4a7bf4f1fd3e1748829779177a0ccaf948f45"
PROSTATE158_SHA = "sha256:7a97b263be1bdbc79f6c8a3461e010b2cea9a266249af47671616dadff77da2e"
PROSTATE158_TEST_SHA = "sha256:d64a7b94f0654de21150af9b7a5734b2921ec4793bc129b98803ef9ae9d459c4"
MSD_URL = "https://msd-for-monai.s3-us-west-2.amazonaws.com/Task05_Prostate.tar"

SOURCES = {
    source.name: source
    for source in (
        Source(
            "promise12",
            "50 scans from four centres; gland",
            lambda roots, _: promise12.read(roots),
            (_zenodo(8026660, "training_data.zip", PROMISE12_SHA, size=323_664_221),),
            *PROMISE12_CREDIT,
        ),
        Source(
            "promise12-test",
            "The challenge's 30 test scans; gland",
            lambda roots, _: promise12.read(roots, training=False),
            (_zenodo(8026660, "test_data.zip", "md5:823ef560f4a54083348e58d67403e4bb"),),
            *PROMISE12_CREDIT,
        ),
        Source(
            "msd-prostate",
            "Medical Segmentation Decathlon Task05: 32 scans; zones; T2 and ADC",
            partial(decathlon.read, task05=True),
            (Remote("Task05_Prostate.tar", MSD_URL, "md5:35138f08b1efaef89d7424d2bcc928db"),),
            "CC BY-SA 4.0",
            "Medical Segmentation Decathlon Task05, Radboud University Medical Centre",
        ),
        Source(
            "nci-isbi",
            "NCI-ISBI 2013, also asps13: 80 scans from two centres; zones",
            lambda roots, _: nci_isbi.read(roots),
            NCI_LABELS,
            *NCI_CREDIT,
            NCI_LISTS,
            NCI_SERIES,
        ),
        Source(
            "nci-isbi-test",
            "Its 10 official test scans; zones",
            lambda roots, _: nci_isbi.read(roots, test_only=True),
            NCI_LABELS[2:],
            *NCI_CREDIT,
            NCI_LISTS[2:],
            NCI_SERIES,
            part_of="nci-isbi",
        ),
        Source(
            "prostate158",
            "139 scans from one centre; zones; T2, ADC and DWI",
            partial(prostate158.read, tables=("train.csv", "valid.csv")),
            (_zenodo(6481141, "prostate158_train.zip", PROSTATE158_SHA),),
            *PROSTATE158_CREDIT,
        ),
        Source(
            "prostate158-test",
            "Its 19 test scans; zones, with a second reader",
            partial(prostate158.read, tables=("test.csv",)),
            (_zenodo(6592345, "prostate158_test.zip", PROSTATE158_TEST_SHA),),
            *PROSTATE158_CREDIT,
        ),
    )
}
