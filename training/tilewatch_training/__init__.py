"""The training workspace: data sets, networks, export, evaluation and the simulator."""

import os

# TensorFlow reads this when it loads. Its notices about CUDA and oneDNN are not the user's concern.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
