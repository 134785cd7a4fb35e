"""Finding methods, and knowing exactly which code and options a result came from."""
