import io
import shutil
import struct
import tarfile
import threading
import time
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import benchkit
from benchkit.common.files import file_digest
from benchkit.data.sources.archives import unpack
from benchkit.data.sources.catalog import SOURCES
from benchkit.data.sources.download import Remote
from tests.helpers import quick_run
from tests.public_layouts import publish_all


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        host, name = self.server, self.path[1:]
        path = host.folder / (name if (host.folder / name).exists() else f"{name}.zip")
        if host.fault == "gone":
            return self.send_error(404)
        host.agents.add(self.headers["User-Agent"])
        if host.refusals:
            self.send_response(host.refusals.pop())
            self.send_header("Retry-After", "1")
            return self.end_headers()
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if host.fault != "no ranges" else 0
        body = path.read_bytes()[start:]
        host.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if host.fault == "drops" and len(host.starts) <= 10:
            time.sleep(0.02)
            return self.wfile.write(body[:20_000])
        return self.wfile.write(
            {"cut": body[: max(70_000 - start, 0)], "corrupt": bytes(len(body))}.get(host.fault, body)
        )

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    publish_all(folder := tmp_path_factory.mktemp("published"))
    return folder


@pytest.fixture
def host(published, monkeypatch):
    """A server on loopback that stands in for every dataset's host."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.folder, server.fault, server.starts = published, None, []
    server.refusals, server.agents = [], set()
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name, source in SOURCES.items():
        archives = [
            Remote(r.name, url + r.name, f"md5:{file_digest(published / r.name, 'md5')}") for r in source.archives
        ]
        lists = [Remote(remote.name, url + remote.name) for remote in source.series_lists]
        monkeypatch.setitem(SOURCES, name, replace(source, archives=archives, series_lists=lists, series_url=url))
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("name", "test_set", "structures"),
    [
        ("promise12", "promise12-test", {"gland"}),
        ("msd-prostate", "prostate158", {"gland", "pz", "tz"}),
        ("asps13", "msd-prostate", {"gland", "pz", "tz"}),
        ("prostate158", "prostate158-test", {"gland", "pz", "tz"}),
    ],
)
def test_each_public_layout_goes_from_download_to_a_board(host, name, test_set, structures):
    result = quick_run(dataset=name, test_on=test_set, data_dir="data", budget=960)
    assert result.failures == []
    dsc = result.leaderboard.query("metric == 'dsc' and region == 'whole' and test_set == @test_set")
    assert set(dsc["structure"]) == structures
    assert dsc["mean"].min() > 0.3  # swapped zones would score near zero
    assert all("checksum-verified" in table.conditions.train.origin for table in result.board.tables)
    assert ("second reader" in set(dsc["model"])) == (test_set == "prostate158-test")


def test_quirks_are_repaired_and_recorded(host):
    assert "prostate_18: label 1 corrected to 2" in str(benchkit.fetch("msd-prostate", "data").attrs["notes"])
    cases = benchkit.fetch("nci-isbi", "data")
    resampled = next(note for note in cases.attrs["notes"] if "resampled" in note)
    assert "ProstateDx" in resampled
    assert "Prostate3T" not in resampled
    assert cases["site"].value_counts().to_dict() == {"RUNMC": 3, "BMC": 3}
    for folder in ("data", "elsewhere"):
        assert list(benchkit.fetch("nci-isbi-test", folder)["case"]) == ["Prostate3T-03-0000", "ProstateDx-03-0001"]


def test_adc_is_an_option(host):
    result = quick_run(dataset="msd-prostate", channels="t2,adc", data_dir="data", budget=32)
    assert benchkit.Task.load(Path(result.jobs["folder"][0]) / "model").channels == ("t2", "adc")


@pytest.mark.parametrize("then", [None, "no ranges"])
def test_a_cut_off_download_is_no_dataset_and_resumes(host, tmp_path, then):
    host.fault = "cut"
    with pytest.raises(benchkit.InputError, match=r"(?s)put them in .*promise12.*training_data\.zip"):
        benchkit.fetch("promise12", "data")
    assert not (tmp_path / "data/promise12").exists()
    host.fault = then
    assert len(benchkit.fetch("promise12", "data")) == 6
    assert (host.starts[-1] > 0) == (then is None)


@pytest.mark.parametrize(("fault", "message"), [("corrupt", "checksum is wrong"), ("gone", "404")])
def test_a_broken_download_is_no_dataset(host, fault, message):
    host.fault = fault
    with pytest.raises(benchkit.InputError, match=message):
        benchkit.fetch("msd-prostate", "data")
    assert not benchkit.datasets("data").set_index("dataset").loc["msd-prostate", "on_disk"]
    host.fault = None
    assert len(benchkit.fetch("msd-prostate", "data")) == 6


def test_a_download_outlasts_throttling_and_ten_dropped_connections(host):
    host.fault, host.refusals = "drops", [429, 503]
    assert len(benchkit.fetch("promise12", "data")) == 6
    assert (len(set(host.starts)), host.refusals) == (11, [])
    assert [agent.partition("/")[0] for agent in host.agents] == ["benchkit"]


def test_a_zip_that_python_cannot_unpack_is_named(tmp_path):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("scan", "x")
    content = bytearray(buffer.getvalue())
    struct.pack_into("<H", content, content.index(b"PK\1\2") + 10, 9)  # Deflate64
    (tmp_path / "a.zip").write_bytes(content)
    with pytest.raises(benchkit.InputError, match="Unpack it yourself"):
        unpack(tmp_path / "a.zip", tmp_path / "out")


def test_a_users_copy_is_only_read_packed_or_unpacked(host, published, tmp_path):
    (folder := tmp_path / "packed/promise12").mkdir(parents=True)
    shutil.copy(published / "training_data.zip", folder)
    shutil.unpack_archive(published / "training_data.zip", tmp_path / "loose/promise12/TrainingData_Part1")
    assert "checksum-verified" in benchkit.fetch("promise12", "packed").attrs["notes"][0]
    assert "local copy" in benchkit.fetch("promise12", "loose").attrs["notes"][0]
    assert [path.name for path in folder.iterdir()] == ["training_data.zip"]
    assert host.starts == []


def test_an_edited_download_is_a_local_copy(host, tmp_path):
    benchkit.fetch("promise12", "data")
    for path in tmp_path.glob("data/promise12/*/Case00*"):
        path.unlink()
    assert "local copy" in benchkit.fetch("promise12", "data").attrs["notes"][0]


@pytest.mark.parametrize("name", ["../outside", "/outside", "a\\..\\..\\outside"])
def test_an_archive_cannot_leave_its_folder(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("fine", "x")
        archive.writestr(name, "x")
    with pytest.raises(benchkit.InputError, match="outside its folder"):
        unpack(tmp_path / "a.zip", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_links_and_bombs_are_refused_before_writing(tmp_path):
    with tarfile.open(tmp_path / "link.tar", "w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, ".."
        archive.addfile(link)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("bomb", "x")
    content = bytearray(buffer.getvalue())
    struct.pack_into("<I", content, content.index(b"PK\1\2") + 24, 2**31)
    (tmp_path / "bomb.zip").write_bytes(content)
    for name, message in (("link.tar", "link or device"), ("bomb.zip", "far past its size")):
        with pytest.raises(benchkit.InputError, match=message):
            unpack(tmp_path / name, tmp_path / "out")
    assert not (tmp_path / "out").exists()
