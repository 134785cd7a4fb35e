"""A dataset and its folds in nnU-Net's raw layout."""

from pathlib import Path

from benchkit.common.atomic import atomic_folder
from benchkit.common.errors import InputError
from benchkit.common.files import safe_name, write_json
from benchkit.common.parallel import in_parallel
from benchkit.data.cohort.splits import Split
from benchkit.data.dataset import Case, Dataset
from benchkit.data.formats.io import write_volume


def export_dataset(dataset: Dataset, split: Split, folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already holds something. Give a new or empty folder.")
    with atomic_folder(folder) as scratch:

        def write_case(case: Case) -> None:
            scan, labels = case.read()
            for number, channel in enumerate(scan.array):
                path = scratch / "imagesTr" / f"{safe_name(case.id)}_{number:04}.nii.gz"
                write_volume(scan.with_array(channel), path)
            write_volume(scan.with_array(labels.array), scratch / "labelsTr" / f"{safe_name(case.id)}.nii.gz")

        list(in_parallel(write_case, dataset.cases, f"Exporting {dataset.name}"))
        description = {
            "name": dataset.name,
            "licence": dataset.about.licence,
            "reference": dataset.about.citation,
            "channel_names": {str(number): name.upper() for number, name in enumerate(dataset.channels)},
            "labels": {name: value for value, name in enumerate(["background", *dataset.labels.classes])},
            "numTraining": len(dataset.cases),
            "file_ending": ".nii.gz",
            "benchkit_cases": {safe_name(c.id): {"patient": c.files.patient, "site": c.site} for c in dataset.cases},
        }
        write_json(scratch / "dataset.json", description)
        folds = [{"train": list(map(safe_name, f.train)), "val": list(map(safe_name, f.test))} for f in split.folds]
        write_json(scratch / "splits_final.json", folds)
