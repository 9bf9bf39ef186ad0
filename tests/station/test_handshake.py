"""The rules that tie frames to parts, with time under the test's control."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tilewatch.cameras.events import Frame
from tilewatch.daemon.handshake import MAX_PARTS_IN_HAND, Handshake
from tilewatch.daemon.settings import Timing
from tilewatch.plant.mqtt.messages import Trigger
from tilewatch.records import FrameResult, Reason, Verdict

TIMING = Timing(deadline_ms=1000, exposure_start_ms=100, window_ms=200)
PASS = FrameResult(Verdict.OK, None, score=0.5)


def frame(at, ticket=None, **fields):
    return Frame("camera", fields.pop("earliest", at), at, ticket, pixels=np.zeros((1, 1)), **fields)


def finish(handshake, now):
    """Pass every frame that is up for inspection, and give the reasons of the parts that are then final."""
    while part := handshake.next_to_inspect():
        part.inspection = PASS
    return {part.trigger and part.trigger.part: part.result().reason for part in handshake.finished(now)}


def test_a_part_is_undecided_if_the_next_trigger_comes_before_its_exposure():
    handshake = Handshake("mqtt", TIMING)
    first = handshake.triggered(Trigger("A"), 0.000, None)
    second = handshake.triggered(Trigger("B"), 0.010, None)
    handshake.frame_came(frame(0.011, first.ticket), None)
    handshake.frame_came(frame(0.020, second.ticket), None)
    assert finish(handshake, 0.05) == {"A": Reason.LATE_EXPOSURE, "B": None}


def test_a_frame_or_an_inspection_that_comes_after_the_deadline_passes_nothing():
    handshake = Handshake("mqtt", TIMING)
    first = handshake.triggered(Trigger("A"), 0, None)
    assert finish(handshake, 0.79) == {}
    assert finish(handshake, 0.80) == {"A": Reason.DEADLINE}
    handshake.triggered(Trigger("B"), 1, None)
    handshake.frame_came(frame(1.01, first.ticket), None)
    assert finish(handshake, 1.1) == {}


def test_a_gap_in_frame_ids_makes_the_frame_doubtful():
    handshake = Handshake("mqtt", TIMING)
    request = handshake.triggered(Trigger("A"), 0, None)
    handshake.frame_came(frame(0.01, request.ticket, lost_before=1), None)
    assert finish(handshake, 0.1) == {"A": Reason.AMBIGUOUS_FRAME}


def test_parts_in_hand_are_bounded_and_dropped_frames_are_reported():
    handshake = Handshake("free", TIMING)
    for _ in range(MAX_PARTS_IN_HAND + 1):
        handshake.frame_came(frame(0), None)
    handshake.frame_came(frame(0, lost_before=2), None)
    reasons = [part.result().reason for part in handshake.finished(0)]
    assert reasons == [Reason.OVERLOAD, Reason.NO_FRAME, Reason.OVERLOAD]


def test_an_inspected_part_waits_for_its_window_and_keeps_its_score_if_spoilt():
    handshake = Handshake("hardware", TIMING)
    handshake.triggered(Trigger("A"), 0, None)
    handshake.frame_came(frame(0.05), None)
    assert finish(handshake, 0.1) == {}
    handshake.frame_came(frame(0.15), None)
    [result] = [part.result() for part in handshake.finished(0.16)]
    assert (result.verdict, result.reason, result.score) == ("undecided", Reason.AMBIGUOUS_FRAME, 0.5)


def test_a_frame_that_may_have_arrived_before_the_window_is_not_the_parts():
    handshake = Handshake("hardware", TIMING)
    handshake.triggered(Trigger("A"), 1, None)
    handshake.frame_came(frame(1.05, earliest=0.9), None)
    assert finish(handshake, 1.1) == {"A": Reason.AMBIGUOUS_FRAME}


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    triggers=st.dictionaries(st.integers(0, 40).map(lambda n: n * 0.06), st.booleans(), max_size=8),
    arrivals=st.sets(st.integers(0, 90).map(lambda n: 0.005 + n * 0.03), max_size=10),
)
def test_a_part_passes_exactly_if_one_frame_is_in_its_window_and_in_no_other(triggers, arrivals):
    """`triggers` maps each time to whether the station refused that part, whose window still counts."""
    handshake, verdicts, tickets = Handshake("hardware", TIMING), [], {}
    steps = [(at, "trigger", at) for at in triggers] + [(at + 0.2, "close", at) for at in triggers]
    for now, step, at in sorted([*steps, *((at, "frame", at) for at in arrivals)]):
        if step == "trigger":
            obstacle = (Reason.NO_MODEL, "") if triggers[at] else None
            tickets[at] = handshake.triggered(Trigger(str(at)), at, obstacle)
        elif step == "frame":
            handshake.frame_came(frame(at), None)
        elif tickets[at]:
            handshake.window_closed(tickets[at].ticket)
        verdicts += finish(handshake, now).items()

    def windows_of(arrival):
        return [at for at in triggers if at <= arrival <= at + 0.2]

    def deserves_a_pass(at):
        return not triggers[at] and [windows_of(a) for a in arrivals if at in windows_of(a)] == [[at]]

    assert sorted(part for part, _ in verdicts) == sorted(map(str, triggers))
    assert {part for part, reason in verdicts if not reason} == {
        str(at) for at in triggers if deserves_a_pass(at)
    }
