"""The only module that talks to MLflow."""

import logging
import os
import re
import sqlite3
import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from benchkit.common.atomic import atomic
from benchkit.common.files import digest

# Set before MLflow is imported. Its own retries would spend four minutes on a dead server.
ENVIRONMENT = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
ENVIRONMENT_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
ID_TAG, WORKSPACE_TAG, STATE_TAG = "benchkit.id", "benchkit.workspace", "benchkit.state"
EXPERIMENT_PREFIX = "benchkit"


def remote_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI", "")


def database(root: Path) -> Path:
    return root / "mlflow" / "mlflow.db"


def database_uri(path: Path) -> str:
    return f"sqlite:///{path}"


def artifact_root(root: Path) -> str:
    return (root / "mlflow" / "artifacts").as_uri()


def key_name(*parts: str) -> str:
    """A metric, param or file name that MLflow accepts. Different texts stay different."""
    cleaned = [re.sub(r"[^A-Za-z0-9_-]+", "_", part)[:60] for part in parts]
    return "/".join(new if new == old else f"{new}_{digest(old)[:4]}" for new, old in zip(cleaned, parts, strict=True))


class Store:
    """One workspace's runs in MLflow. The caller holds the workspace's MLflow lock."""

    def __init__(self, root: Path, workspace_id: str) -> None:
        os.environ.update(ENVIRONMENT_DEFAULTS | os.environ | ENVIRONMENT)
        from mlflow import MlflowClient

        for noisy in ("mlflow", "alembic"):
            logging.getLogger(noisy).setLevel(logging.CRITICAL)  # errors reach us as exceptions
        self.workspace_id = workspace_id
        self.artifacts = None if remote_uri().startswith(("http", "databricks")) else artifact_root(root)
        if not remote_uri():
            if not database(root).exists():
                with atomic(database(root)) as scratch:  # a half-built schema would never open again
                    scratch.touch()  # SQLite would not let the umask make it writable by a group
                    MlflowClient(database_uri(scratch)).search_experiments()
            _follow_move(database(root), artifact_root(root))
        self.client = MlflowClient(remote_uri() or database_uri(database(root)))

    def runs(self) -> dict[str, Any]:
        """This workspace's live runs, by benchkit's id."""
        named = f"name LIKE '{EXPERIMENT_PREFIX}%'"
        experiments = [found.experiment_id for found in _pages(self.client.search_experiments, filter_string=named)]
        if not experiments:
            return {}
        ours = f"tags.`{WORKSPACE_TAG}` = '{self.workspace_id}'"
        return {run.data.tags[ID_TAG]: run for run in _pages(self.client.search_runs, experiments, filter_string=ours)}

    def create(self, experiment: str, identifier: str, name: str) -> Any:
        experiment = f"{EXPERIMENT_PREFIX}: {experiment}"[:250]
        found = self.client.get_experiment_by_name(experiment)
        if found is None:
            location = self.artifacts and f"{self.artifacts}/{digest(experiment)}"
            found = self.client.get_experiment(self.client.create_experiment(experiment, location))
        elif found.lifecycle_stage != "active":
            self.client.restore_experiment(found.experiment_id)
            if restored := self.runs().get(identifier):
                return restored
        tags = {ID_TAG: identifier, WORKSPACE_TAG: self.workspace_id}
        return self.client.create_run(found.experiment_id, tags=tags, run_name=name[:250])

    def log(self, run: Any, params: Mapping[str, Any], points: Iterable[tuple[str, float, int]]) -> None:
        from mlflow.entities import Metric, Param

        now = int(time.time() * 1000)
        named = {key_name(*name.split(".")): value for name, value in params.items()}
        fresh = [Param(k, str(v)[:500]) for k, v in named.items() if k not in run.data.params]
        metrics = [Metric(key, value, now, step) for key, value, step in points]
        self.client.log_batch(run.info.run_id, metrics, fresh)

    def attach(self, run: Any, name: str, text: str) -> None:
        self.client.log_text(run.info.run_id, text, name)

    def close(self, run: Any, status: str, state: str) -> None:
        """The state is written last, so a sync that was cut off is done again."""
        if status == "RUNNING":
            self.client.update_run(run.info.run_id, status)
        else:
            self.client.set_terminated(run.info.run_id, status)
        self.client.set_tag(run.info.run_id, STATE_TAG, state)

    def delete(self, run: Any) -> None:
        self.client.delete_run(run.info.run_id)


def _pages(search: Any, *arguments: Any, **options: Any) -> Iterable[Any]:
    token = None
    while True:
        yield from (page := search(*arguments, **options, page_token=token))
        if not (token := page.token):
            return


def _follow_move(path: Path, artifacts: str) -> None:
    """MLflow stores absolute artifact locations, which a moved workspace leaves behind."""
    with closing(sqlite3.connect(path)) as connection, connection:
        ours = "SELECT artifact_location FROM experiments WHERE name LIKE ?"
        for old in {row[0].rpartition("/")[0] for row in connection.execute(ours, [f"{EXPERIMENT_PREFIX}:%"])} - {
            artifacts
        }:
            connection.execute(
                "UPDATE experiments SET artifact_location = replace(artifact_location, ?, ?)", [old, artifacts]
            )
            connection.execute("UPDATE runs SET artifact_uri = replace(artifact_uri, ?, ?)", [old, artifacts])
