"""The workspace, its records and their migrations."""
