"""Grouping, ranking and statistics."""
