"""Detection figures for a model on labelled frames, measured through the station's own Inspector."""
