import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.wire_formats import to_wire
from tilewatch.cameras.formats import FORMATS
from tilewatch.cameras.frame_ids import frames_lost


def through(name, pixels):
    out = np.empty(FORMATS[name].shape(*pixels.shape[:2]), np.uint8)
    FORMATS[name].convert(np.ascontiguousarray(to_wire(pixels, name)), out)
    return out


@pytest.mark.parametrize("name", [name for name in FORMATS if name.startswith("Mono")])
@settings(max_examples=10, derandomize=True, deadline=None)
@given(height=st.integers(1, 110), fours=st.integers(1, 40))
def test_grey_keeps_its_top_eight_bits(name, height, fours):
    pixels = np.random.default_rng(height).integers(0, 256, (height, 4 * fours), np.uint8)
    assert np.array_equal(through(name, pixels), pixels)


@pytest.mark.parametrize("name", ["RGB8", "BGR8", *(name for name in FORMATS if name.startswith("Bayer"))])
def test_red_stays_red(name):
    orange = np.full((100, 16, 3), (220, 120, 20), np.uint8)
    assert np.array_equal(through(name, orange), orange)


@pytest.mark.parametrize(
    ("previous", "current", "lost"),
    [
        (None, 7, 0),
        (7, None, 0),
        (0, 0, 0),
        (0, 1, 0),
        (7, 10, 2),
        (65535, 1, 0),
        (65535, 0, 0),
        (65535, 65536, 0),
        (65534, 2, 2),
        (70000, 5, 1),
    ],
)
def test_gaps_in_frame_ids(previous, current, lost):
    assert frames_lost(previous, current) == lost
