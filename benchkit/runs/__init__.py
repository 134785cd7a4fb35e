"""Planning, launching and storing jobs."""
