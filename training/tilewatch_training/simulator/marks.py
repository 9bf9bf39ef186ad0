"""Tool marks: the grooves that milling, turning or grinding leaves on one part's face."""

from functools import cache

import cv2
import numpy as np

from tilewatch.records import Floats
from tilewatch_training.simulator import grid
from tilewatch_training.simulator.designs import Finish

_CUTTER_RADIUS_PX = 2700.0
_INSERTS = 5
_ALONG, _ACROSS = 128, 6144
_STRETCH = 40
"""A groove changes slowly along its length, so one row of the texture covers this many pixels."""


def coordinates(finish: Finish, x: Floats, y: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Where points of the part fall in its texture: the column (across the grooves) and the row."""
    x, y = x + rng.uniform(-25, 25), y + rng.uniform(-25, 25)
    if finish.process == "milled":
        y = y + rng.uniform(-120, 120)
        across = x + _CUTTER_RADIUS_PX - np.sqrt(np.maximum(_CUTTER_RADIUS_PX**2 - y * y, 1e5))
        along = y
    elif finish.process == "turned":
        across = np.sqrt(x * x + y * y)
        along = 1200 * (0.8 * x + 0.6 * y) / (across + 1)
    else:
        across, along = y + x * rng.uniform(0.14, 0.2), x
    return across + _ACROSS / 2 - 512, along / _STRETCH + _ALONG / 2


@cache
def _streak_pool() -> Floats:
    pool = np.random.default_rng(0).standard_normal((3 * _ALONG, _ACROSS + 1024), np.float32)
    streaks = cv2.GaussianBlur(pool, (0, 0), sigmaX=0.8, sigmaY=1.6)
    return np.asarray(streaks / streaks.std())


def texture(finish: Finish, rng: np.random.Generator) -> Floats:
    """The slope across the grooves, in units of the finish's RMS slope."""
    passes = np.arange(_ACROSS, dtype=np.float32) / (finish.feed_px * rng.uniform(0.96, 1.04))
    phase = 2 * np.pi * (passes + rng.random())
    # Each insert of the cutter stands a little proud or shy, and wears in its own way.
    depths = rng.uniform(0.6, 1.4, _INSERTS)[passes.astype(int) % _INSERTS]
    scallops = depths * (np.sin(phase) + rng.uniform(0.2, 0.5) * np.sin(2 * phase))
    profile = scallops / scallops.std() + 0.3 * grid.clouds(rng, (1, _ACROSS), 22)[0]
    chatter = cv2.resize(grid.clouds(rng, (_ALONG, _ACROSS // 16), 8), (_ACROSS, _ALONG))
    top, left = rng.integers(2 * _ALONG), rng.integers(1024)
    streaks = _streak_pool()[top : top + _ALONG, left : left + _ACROSS]
    regular = (finish.regularity**0.5 * profile).astype(np.float32) * (1 + 0.2 * chatter)
    return np.asarray((regular + (1 - finish.regularity) ** 0.5 * streaks) * rng.uniform(0.85, 1.15))
