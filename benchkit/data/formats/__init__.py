"""From files to volumes."""
