"""The metric suite. Nothing here imports torch."""

METRICS_VERSION = 1  # goes up whenever any value changes; scores are then redone, and nothing is retrained
