"""A data set's manifest and its image files."""
