import numpy as np
import SimpleITK as sitk

import benchkit
from tests.helpers import quick_run, save

SHARED = {13: 0, 14: 1, 17: 7, 20: 13, 21: 14, 23: 16, 24: 17, 25: 18}


def disguised(image, seed):
    """Flipped, cropped off-centre to 80%, resampled, rescaled, and with its header lost."""
    random = np.random.default_rng(seed)
    array = np.flip(sitk.GetArrayFromImage(image), tuple(np.flatnonzero([*random.integers(0, 2, 2), 1])))
    starts = (random.uniform(0, 0.2, 3) * array.shape).astype(int)
    array = array[tuple(slice(start, start + round(0.8 * n)) for start, n in zip(starts, array.shape, strict=True))]
    copy = sitk.GetImageFromArray(np.maximum(array, 0).astype(np.float32) ** 0.7 * 13 + 40)
    steps = np.array([*[random.uniform(0.7, 1.4)] * 2, random.choice([0.75, 1, 1.2])])
    size = ((np.array(copy.GetSize()) - 1) / steps).astype(int).tolist()
    copy = sitk.Resample(copy, size, sitk.Transform(), sitk.sitkLinear, (0, 0, 0), steps.tolist())
    return sitk.GetImageFromArray(sitk.GetArrayFromImage(copy))


def write_copies(folder, images):
    lines = ["case,image,label"]
    for seed, (name, path) in enumerate(images.items()):
        save(copy := disguised(sitk.ReadImage(path), seed), folder / f"{seed}.mha")
        save(copy > float(sitk.GetArrayFromImage(copy).mean()), folder / f"{seed}-mask.mha")
        lines.append(f"copy of {name},{seed}.mha,{seed}-mask.mha")
    (folder / "cases.csv").write_text("\n".join(lines))
    return folder / "cases.csv"


def test_real_shared_scans_are_found_and_no_others(real_data):
    pairs = benchkit.overlap("promise12", "msd-prostate", data_dir=real_data)
    expected = {(f"Case{a}", f"prostate_{b:02}") for a, b in SHARED.items()}
    assert set(zip(pairs["case_a"], pairs["case_b"], strict=True)) == expected
    assert benchkit.overlap("promise12", data_dir=real_data).empty


def test_disguised_copies_of_real_scans_are_found(real_data, tmp_path):
    images = {path.stem: path for path in sorted(real_data.glob("promise12/Case??.mhd"))[::4]}
    pairs = benchkit.overlap("promise12", write_copies(tmp_path, images), data_dir=real_data)
    assert dict(zip(pairs["case_a"], pairs["case_b"], strict=True)) == {name: f"copy of {name}" for name in images}


def test_distinct_phantoms_are_no_duplicates(cli):
    outcome = cli("data", "overlap", "phantom", "phantom", "--out", "pairs.csv")
    assert (outcome.status, "Found 0 pairs" in outcome.err) == (0, True)


def test_real_test_sets_lose_the_scans_that_they_share(real_data, capsys):
    quick_run(dataset="promise12", test_on="msd-prostate,nci-isbi", data_dir=real_data, dry_run=True)
    assert "8 of 23 scans are left out" in (said := capsys.readouterr().err)
    assert "11 of 31 scans are left out" in said
