"""The metric suite. Nothing here imports torch."""
