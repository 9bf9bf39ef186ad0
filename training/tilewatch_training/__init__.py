"""The training workspace: data sets, networks, export, evaluation and the simulator."""
