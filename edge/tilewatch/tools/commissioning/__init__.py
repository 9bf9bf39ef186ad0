"""Setting up a station: planning its optics and lights, and capturing its data set."""
