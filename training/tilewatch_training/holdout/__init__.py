"""Validates a model on light that it has not seen, by leaving one value of a lighting axis out at a time."""
