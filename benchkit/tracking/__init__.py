"""MLflow, as a mirror of the workspace."""
