"""One reader for each way that a dataset is laid out on disk."""
