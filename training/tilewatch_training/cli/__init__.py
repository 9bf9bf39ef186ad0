"""The workspace's commands. They join the `tilewatch` program through an entry point."""

from collections.abc import Callable

from tilewatch_training.cli.evaluate import evaluate
from tilewatch_training.cli.holdout import holdout
from tilewatch_training.cli.simulate import simulate

COMMANDS: list[Callable[..., None]] = [simulate, evaluate, holdout]
