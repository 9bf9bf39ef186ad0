"""The workspace's commands. They join the `tilewatch` program through an entry point."""

from collections.abc import Callable

from tilewatch_training.cli.demo import demo
from tilewatch_training.cli.evaluate import evaluate
from tilewatch_training.cli.holdout import holdout
from tilewatch_training.cli.simulate import simulate
from tilewatch_training.cli.train import train

COMMANDS: list[Callable[..., None]] = [demo, train, simulate, evaluate, holdout]
