import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side, and results depend on the thread count
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
REAL_DATA = Path(os.environ.pop("BENCHKIT_DATA")).resolve() if os.environ.get("BENCHKIT_DATA") else None
if REAL_DATA:
    os.environ["BENCHKIT_TEST_DATA"] = str(REAL_DATA)  # for xdist's workers
for name in ("MLFLOW_TRACKING_URI", "BENCHKIT_WORKSPACE"):
    os.environ.pop(name, None)

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["BENCHKIT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    if "BENCHKIT_TEST_DATA" not in os.environ:
        pytest.skip("set BENCHKIT_DATA to run tests on real MRI")
    return Path(os.environ["BENCHKIT_TEST_DATA"])


@pytest.fixture
def manifest(tmp_path):
    """A private copy of the phantom, which a test may damage."""
    from benchkit.data.sources.phantom import cached_phantom

    return shutil.copytree(cached_phantom().parent, tmp_path / "clinic") / "cases.csv"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """The command line, in this process."""
    from benchkit.cli import main

    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return call


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
