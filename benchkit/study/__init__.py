"""What decides a board's numbers: the study, its recipe, its profile and the keys. Data only."""
