"""An edit that can change a result trains again, and no other does."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import benchkit
from tests.helpers import TINY, fits, headline, planned, quick_run, row_of, write_level


def test_comments_docstrings_layout_and_a_script_block_cost_no_fit():
    before = row_of(write_level()).config
    text = Path("level.py").read_text().replace("version = 1", '"""New words."""\n    version = (  1  )  # one')
    Path("level.py").write_text(f'"""A title."""\n{text}\nif __name__ == "__main__":\n    print("results.csv")\n')
    assert row_of("level.py:Level").config == before


def test_an_option_that_json_cannot_hold_has_the_same_key_in_every_process():
    spec = write_level(
        body="act: object = print\n    kinds: frozenset = frozenset('abcdef')\n    thing: object = object()"
    )
    script = f"from tests.helpers import row_of; print(row_of({spec!r}).config)"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "PYTHONHASHSEED": "7"}
    answer = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment, check=True)
    assert answer.stdout.strip() == row_of(spec).config


def write_tensor(path, value):
    save_file({"level": np.array([value])}, path)


@pytest.mark.parametrize(
    ("fit", "name", "write"),
    [
        ("float(next(HERE.glob('*/level*')).read_text())", "in/level", lambda path, value: path.write_text(str(value))),
        ("__import__('hel' + 'per').LEVEL", "helper.py", lambda path, value: path.write_text(f"LEVEL = {value}")),
        ("__import__('safetensors.numpy').numpy.load_file(HERE / 'w.st')['level'].item()", "w.st", write_tensor),
    ],
    ids=["a file", "a module with a computed name", "a file that compiled code opens"],
)
def test_editing_what_a_plugin_reads_trains_again_and_undoing_it_does_not(fit, name, write):
    spec, path = write_level("lab/level.py", fit=fit), Path("lab", name)
    path.parent.mkdir(exist_ok=True)
    means = []
    for level in (1.5, 0.5, 1.5):
        write(path, level)
        means.append(headline(quick_run(spec).board)["mean"].item())
    assert (means[0] == means[2] != means[1], len(fits())) == (True, 2)


def test_folds_from_before_and_after_an_edit_are_never_averaged():
    spec = write_level(fit="float((HERE / 'level.txt').read_text())")
    for fold, level in enumerate(("1.5", "0.5")):
        Path("level.txt").write_text(level)
        quick_run(spec, folds=fold)
    assert set(benchkit.leaderboard().scores["fold"]) == {"1"}


def test_a_file_that_appears_later_trains_again():
    spec = write_level(fit="0.5 if (HERE / 'low.flag').exists() else 1.5")
    quick_run(spec)
    Path("low.flag").touch()
    assert planned(models=spec).isdisjoint(map(str, fits()))


def test_scans_and_a_plugins_own_log_are_no_part_of_it(manifest):
    spec = write_level(fit="[cases[0].read(), open('log.txt', 'a').write('fitted')] and 1.5")
    assert not quick_run(spec, manifest, folds="0,1").failures
    assert planned(models=spec, dataset=manifest, folds="0,1") == set(map(str, fits()))
    assert {path.name for path in Path().glob("*/runs/*/*/*/source/*/**/*")} == {"level.py"}


def test_a_built_in_counts_only_its_own_modules_and_the_trainers():
    ignored = shutil.ignore_patterns("__pycache__", "published")
    copy = shutil.copytree(Path(benchkit.__file__).parent, "benchkit", ignore=ignored)

    def folders_after_editing(*names):
        for name in names:
            with Path(copy, name).open("a") as file:
                file.write("\nEDITED = True\n")
        script = (
            "import benchkit; print(*benchkit.run('unet,fcn', 'phantom', profile='quick', dry_run=True).jobs['folder'])"
        )
        return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()

    unet, fcn = folders_after_editing()
    after = folders_after_editing(
        "baselines/fcn/network.py", "cdanet/raunet.py", "execute/launch.py", "metrics/table.py"
    )
    assert (after[0] == unet, after[1] == fcn) == (True, False)
    assert folders_after_editing("training/losses.py")[0] != unet


def test_flipped_weights_are_refused_and_the_same_refit_keeps_other_test_sets(manifest):
    other = manifest.with_name("few.csv")
    lines = manifest.read_text().splitlines()
    other.write_text("\n".join([lines[0], *lines[-3:]]))
    manifest.write_text("\n".join(lines[:-3]))
    first = quick_run(TINY, manifest, test_on=other, budget=32)
    (weights,) = Path().glob("*/runs/*/*/*/model/*.safetensors")
    whole = weights.read_bytes()
    weights.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    with pytest.raises(benchkit.InputError, match="not the file that training wrote"):
        benchkit.predict(weights.parents[1], manifest.parent / "images", "masks")
    assert list(benchkit.status(mlflow=False)["state"]) == ["waiting"]
    quick_run(TINY, manifest, budget=32)
    assert weights.read_bytes() == whole
    assert benchkit.leaderboard().scores.equals(first.scores)


def test_a_refit_that_differs_leaves_no_score_of_the_old_weights(monkeypatch):
    spec = write_level(fit="float(__import__('os').environ['LUCK'])")
    means = []
    for luck in ("1.5", "0.5"):
        monkeypatch.setenv("LUCK", luck)
        means.append(headline(quick_run(spec).board)["mean"].item())
        next(Path().glob("*/runs/*/*/*/model/kept")).unlink()
    assert means[0] != means[1]
