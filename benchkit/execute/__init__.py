"""From a study to jobs, and from jobs to stored results."""
