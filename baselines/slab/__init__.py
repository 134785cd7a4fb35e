"""Our own model, built for accuracy per second."""
