from pathlib import Path

JOBS = "benchkit: jobs"


def mlflow_client(workspace="benchkit-runs", uri=None):
    from mlflow import MlflowClient

    return MlflowClient(uri or f"sqlite:///{Path(workspace).absolute()}/mlflow/mlflow.db")


def mlflow_runs(workspace="benchkit-runs", uri=None):
    """Job runs and leaderboard rows, deleted ones included."""
    from mlflow.entities import ViewType

    client, runs = mlflow_client(workspace, uri), {JOBS: [], "rows": []}
    for experiment in client.search_experiments():
        found = client.search_runs(
            [experiment.experiment_id], run_view_type=ViewType.ALL, order_by=["metrics.dsc DESC"]
        )
        runs[JOBS if experiment.name == JOBS else "rows"] += found
    return runs
