"""Scans, labels and datasets: reading, checking, splitting and finding duplicates."""
