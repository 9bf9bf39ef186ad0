import numpy as np

from tilewatch.core.lighting import LightingWatch


def severities(check, deviations):
    """The severity of the notice, if any, after each frame."""
    watch, seen = LightingWatch(), []
    for deviation in deviations:
        watch.observe({check: deviation})
        seen.append(watch.notices[0].severity if watch.notices else None)
    return seen


def test_odd_frames_raise_nothing():
    deviations = np.random.default_rng(0).normal(0, 0.3, 500)
    deviations[::20] = 3
    assert set(severities("level", deviations)) == {None}


def test_a_lasting_change_is_an_alarm_within_ten_frames_and_clears_within_ten():
    seen = severities("direction", [0.2] * 30 + [4] * 30 + [0.2] * 30)
    assert set(seen[:31]) == {None}
    assert set(seen[39:60]) == {"alarm"}
    assert set(seen[69:]) == {None}


def test_slow_drift_is_a_warning_before_any_frame_is_outside():
    drift = np.linspace(0, -0.99, 200)
    seen = severities("focus", [*drift, *[0] * 30])
    assert (seen[100], seen[180], seen[-1]) == (None, "warning", None)


def test_the_notice_says_what_changed():
    watch = LightingWatch()
    for _ in range(10):
        watch.observe({"level": 0.8, "saturation": 0, "direction": 2, "focus": 0})
        watch.observe({})  # An empty belt says nothing about the light.
    alarm, warning = watch.notices
    assert (alarm.check, warning.check) == ("direction", "level")
    assert "lamp mount" in alarm.message
    assert "brighter" in warning.message
