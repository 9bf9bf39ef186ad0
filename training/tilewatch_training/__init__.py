"""The training workspace: data sets, networks, export, evaluation and the simulator."""

import os

# TensorFlow reads these when it loads. Our networks are so small that its threads only slow them down,
# and with one thread its sums come out the same on every run.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
