import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import requests

import benchkit
from tests.helpers import BENCHKIT, FAULTY, TINY, free_port, quick_run, wait_for
from tests.mlflow_reading import JOBS, mlflow_client, mlflow_runs


@contextmanager
def server(command, port):
    def healthy():
        with suppress(requests.ConnectionError):
            return requests.get(f"http://127.0.0.1:{port}/health", timeout=30).ok
        return False

    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    process = subprocess.Popen([*command, "--port", str(port)], env=environment, start_new_session=True)
    try:
        wait_for(healthy, "MLflow")
        yield process
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def test_options_curves_scores_and_rows_are_mirrored_without_ids_or_images(manifest):
    manifest.with_name("dataset.json").write_text('{"name": "50% (a+b) <script>@../", "labels": "pz=1,tz=2"}')
    result = quick_run([TINY, FAULTY], manifest, options={"Tiny.width": 2}, mlflow=True)
    runs, client = mlflow_runs(), mlflow_client()
    job = next(run for run in runs[JOBS] if run.data.params["model"] == "Tiny")
    assert (job.data.params["width"], job.data.params["profile"]) == ("2", "quick")
    assert [point.step for point in client.get_metric_history(job.info.run_id, "segmenter/loss")] == list(range(1, 21))

    board = result.leaderboard.query("structure == 'gland' and region == 'whole' and metric == 'dsc'").sort_values(
        "rank"
    )
    assert [run.info.run_name for run in runs["rows"]] == list(board["model"])
    assert [run.data.metrics["dsc"] for run in runs["rows"]] == pytest.approx(list(board["mean"]))
    assert any("gland/whole/slices" in run.data.metrics for run in runs["rows"])

    stored = [path for path in Path("benchkit-runs/mlflow").rglob("*") if path.is_file()]
    assert {path.suffix for path in stored} == {".db", ".csv"}
    assert not any(b"phantom0" in path.read_bytes() for path in stored)
    assert not Path("mlruns").exists()

    port = free_port()
    with server([*BENCHKIT, "ui"], port) as process:
        found = requests.get(f"http://127.0.0.1:{port}/api/2.0/mlflow/runs/get?run_id={job.info.run_id}", timeout=60)
        assert found.json()["run"]["info"]["status"] == "FINISHED"
        family = psutil.Process(process.pid).children(recursive=True)
        assert {c.laddr.ip for child in family for c in child.net_connections() if c.status == "LISTEN"} == {
            "127.0.0.1"
        }


def test_a_real_server_that_dies_midway_costs_no_result_and_no_duplicate(tmp_path, monkeypatch):
    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"http://127.0.0.1:{port}")
    start = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--workers", "1"]
    start += ["--backend-store-uri", f"sqlite:///{tmp_path}/server.db"]
    command = [*BENCHKIT, "run", "--models", FAULTY, "--dataset", "phantom", "--profile", "quick", "--budget", "320"]
    with server(start, port):
        launcher = subprocess.Popen(command, env=os.environ | {"WAIT_FOR": "go"}, stderr=subprocess.PIPE, text=True)
        (live,) = wait_for(lambda: [run for run in mlflow_runs(uri=uri)[JOBS] if run.data.metrics], "a live curve")
        assert live.info.status == "RUNNING"
    Path("go").touch()
    assert "MLflow is not up to date" in launcher.communicate(timeout=120)[1]
    assert (launcher.returncode, benchkit.sync()) == (0, False)

    with server(start, port):
        assert benchkit.sync()
        assert benchkit.sync()
        runs, client = mlflow_runs(uri=uri), mlflow_client(uri=uri)
        assert [(run.info.run_id, run.info.status) for run in runs[JOBS]] == [(live.info.run_id, "FINISHED")]
        assert len(client.get_metric_history(live.info.run_id, "segmenter/loss")) == 20
        assert [[file.path for file in client.list_artifacts(run.info.run_id)] for run in runs["rows"]] == [
            ["scores.csv"]
        ]
    assert not Path("benchkit-runs/mlflow").exists()
