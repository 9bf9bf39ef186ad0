"""The steps from good frames to a model. `tilewatch_training.pipeline` runs them in order."""
