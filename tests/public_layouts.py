"""Phantom scans written as each public dataset is published, quirks included."""

import json
import shutil

import SimpleITK as sitk

from tests.helpers import phantom_images, save, save_dicom

CASES = 6


def packed(folder, name):
    """Archive a folder's content as `name`, beside it."""
    stem, _, kind = name.rpartition(".")
    shutil.make_archive(str(folder.parent / stem), kind, folder)
    shutil.rmtree(folder)


def promise12(out, archive="training_data.zip", seed=0):
    for number in range(CASES):
        image, labels = phantom_images(seed + number)
        save(image, out / "tree" / f"Case{number * 9:02}.mhd")
        save(sitk.Cast(labels > 0, sitk.sitkInt8), out / "tree" / f"Case{number * 9:02}_segmentation.mhd")
    packed(out / "tree", archive)


def msd(out):
    root = out / "tree" / "Task05_Prostate"
    for number in range(13, 13 + CASES):
        image, labels = (sitk.DICOMOrient(part, "RAS") for part in phantom_images(number))
        save(sitk.JoinSeries([image, 500 - image]), root / "imagesTr" / f"prostate_{number}.nii.gz")
        save(labels > 0 if number == 18 else labels, root / "labelsTr" / f"prostate_{number}.nii.gz")
        (root / "imagesTr" / f"._prostate_{number}.nii.gz").write_text("resource fork")
    save(image, root / "imagesTs" / "prostate_03.nii.gz")
    description = {"modality": {"0": "T2", "1": "ADC"}, "labels": {"0": "background", "1": "PZ", "2": "TZ"}}
    (root / "dataset.json").write_text(json.dumps(description))
    packed(out / "tree", "Task05_Prostate.tar")


def nci_isbi(out):
    parts = (
        ("Training", "Training", ""),
        ("LeaderBoard", "Leaderboard", "_correctedLabels"),
        ("Testing", "Test", "_truth"),
    )
    for cohort, (list_name, part, suffix) in enumerate(parts, 1):
        uids = []
        for number, collection in enumerate(("Prostate3T", "ProstateDx")):
            image, labels = phantom_images(30 + 2 * cohort + number)
            patient = f"{collection}-0{cohort}-000{number}"
            uids.append(f"1.3.6.{cohort}.{number}")
            save_dicom(image, out / "series", patient, uids[-1])
            (out / "series" / "LICENSE").write_text("CC BY 3.0")
            packed(out / "series", f"{uids[-1]}.zip")
            if collection == "Prostate3T":
                labels.SetOrigin(labels.TransformContinuousIndexToPhysicalPoint((0.5, 0.5, 0.5)))
            save(
                labels if collection == "Prostate3T" else labels[:, :, 1:-1],
                out / "tree" / part / f"{patient}{suffix}.nrrd",
            )
        listing = "\r\n".join(["manifestVersion=3.0", "ListOfSeriesToDownload=", *uids, ""])
        (out / f"ISBI-Prostate-Challenge-{list_name}.tcia").write_text(listing)
        packed(out / "tree", f"NCI-ISBI-2013-Prostate-Challenge-{part}.zip")


def prostate158(out):
    columns = "ID,t2,adc,dwi,t2_anatomy_reader1,t2_tumor_reader1,adc_tumor_reader1,t2_anatomy_reader2,adc_tumor_reader2"
    for part, tables in (("train", {"train": range(20, 24), "valid": range(24, 26)}), ("test", {"test": range(1, 4)})):
        root = out / "tree" / f"prostate158_{part}"
        for table, numbers in tables.items():
            lines = [columns]
            for number in numbers:
                image, labels = phantom_images(50 + number)
                labels, case = sitk.ChangeLabel(labels, {1: 2, 2: 1}), f"{part}/{number:03}"
                volumes = {"t2": image, "adc": 500 - image, "reader1": labels, "reader2": sitk.Median(labels)}
                for name, volume in volumes.items():
                    save(volume, root / case / f"{name}.nii.gz")
                second = f"{case}/reader2.nii.gz" if part == "test" else ""
                lines.append(f"{number},{case}/t2.nii.gz,{case}/adc.nii.gz,,{case}/reader1.nii.gz,,,{second},")
            (root / f"{table}.csv").write_text("\n".join(lines))
        packed(out / "tree", f"prostate158_{part}.zip")


def publish_all(out):
    promise12(out)
    promise12(out, "test_data.zip", seed=100)
    msd(out)
    nci_isbi(out)
    prostate158(out)
