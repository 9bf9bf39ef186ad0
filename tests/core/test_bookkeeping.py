"""The camera's clock and the sets of numbers, each against a plain model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tilewatch.cameras.clock import CameraClock
from tilewatch.support.spans import Spans

RANGES = st.builds(range, st.integers(0, 30), st.integers(0, 30))
LATCHES = st.tuples(st.floats(0.001, 0.3), st.sampled_from([0.0002, 0.001, 0.2]), st.floats(0, 1))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.booleans(), RANGES), max_size=8), RANGES)
def test_spans_hold_what_a_set_would(changes, asked):
    spans, plain = Spans(), set()
    for is_added, numbers in changes:
        (spans.add if is_added else spans.remove)(numbers)
        plain = plain | set(numbers) if is_added else plain - set(numbers)
    assert [number for run in spans.runs for number in run] == sorted(plain)
    assert len(spans.runs) == len(plain - {number + 1 for number in plain})
    assert spans.count(asked) == len(plain & set(asked))
    assert spans.first_outside(asked.start) == min(set(range(asked.start, 32)) - plain)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.sampled_from([1e6, 125e6, 1e9]), st.lists(LATCHES, min_size=1, max_size=20), st.floats(-1, 1))
def test_the_true_moment_is_within_the_bounds_however_slow_the_latches(ticks_per_s, latches, from_now_s):
    clock, now = CameraClock(), 100.0
    for pause_s, takes_s, share in latches:
        before, now = now + pause_s, now + pause_s + takes_s
        assert clock.latched(before, round((before + share * takes_s) * ticks_per_s), now)
    earliest, latest = clock.moment(round((now + from_now_s) * ticks_per_s))
    assert earliest - 1e-5 <= now + from_now_s <= latest + 1e-5


def settled_clock():
    clock = CameraClock()
    assert all(clock.latched(n / 4, 250_000 * n + 200, n / 4 + 0.0005) for n in range(41))
    return clock


def test_a_settled_clock_is_sharp_to_two_milliseconds_even_after_a_slow_latch():
    clock = settled_clock()
    assert clock.latched(10.1, 10_200_000, 10.25)
    earliest, latest = clock.moment(10_300_000)
    assert 10.299 < earliest < 10.3 < latest < 10.301


@pytest.mark.parametrize("ticks", [0, 10_000_200, 10_245_000, 10_255_000, 2**40])
def test_a_clock_that_steps_or_stops_is_noticed(ticks):
    assert not settled_clock().latched(10.25, ticks, 10.2505)
