"""Plumbing that every layer uses: errors, files and progress."""
