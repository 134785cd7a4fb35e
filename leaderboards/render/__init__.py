"""The page, LaTeX, Markdown, plots and terminal, all from one table model."""
