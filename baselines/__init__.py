"""Reference networks that a new method is compared with."""
