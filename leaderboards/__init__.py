"""Per-case scores in; rankings, tables, plots and pages out."""
