"""The rules that tie frames to parts, with time under the test's control."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tilewatch.core.handshake import MAX_PARTS_IN_PROGRESS, Handshake
from tilewatch.core.settings import Timing
from tilewatch.records import FrameResult, Problem, Reason, Verdict
from tilewatch.records.camera import Closed, Frame, TriggerMode
from tilewatch.records.parts import Exposure, Trigger

TIMING = Timing(deadline_ms=1000, exposure_start_ms=100, window_ms=200)
PASS = FrameResult(Verdict.OK, None, score=0.5)
NO_MODEL = Problem(Reason.NO_MODEL, "")


def frame(exposed, ticket=None, earliest=None, **fields):
    return Frame("camera", earliest or exposed, exposed, exposed, ticket, pixels=np.zeros((1, 1)), **fields)


def answer(handshake, request, *exposed):
    for at in exposed:
        handshake.frame_came(frame(at, request.ticket), None)
    handshake.closed(Closed(request.ticket))


def inspect(part, result=PASS):
    part.inspected.append(Exposure(np.zeros((1, 1)), result))


def finish(handshake, now):
    """Pass every frame that is up for inspection, and give the reasons of the parts that are then final."""
    while part := handshake.next_to_inspect():
        inspect(part)
    return {part.trigger and part.trigger.part: part.judgement("").reason for part in handshake.finished(now)}


def test_a_part_is_undecided_if_the_next_trigger_comes_before_its_exposure():
    handshake = Handshake(TriggerMode.SOFTWARE, TIMING)
    first = handshake.triggered(Trigger("A"), 0.000, None)
    second = handshake.triggered(Trigger("B"), 0.010, None)
    answer(handshake, first, 0.011)
    answer(handshake, second, 0.020)
    assert finish(handshake, 0.05) == {"A": Reason.LATE_EXPOSURE, "B": None}


def test_a_frame_that_comes_after_the_deadline_passes_nothing():
    handshake = Handshake(TriggerMode.SOFTWARE, TIMING)
    first = handshake.triggered(Trigger("A"), 0, None)
    assert finish(handshake, 0.79) == {}
    assert finish(handshake, 0.80) == {"A": Reason.DEADLINE}
    handshake.triggered(Trigger("B"), 1, None)
    answer(handshake, first, 1.01)
    assert finish(handshake, 1.1) == {}


@pytest.mark.parametrize("ends_before_the_verdict", [True, False])
def test_an_inspection_that_ends_after_the_deadline_passes_nothing(ends_before_the_verdict):
    handshake = Handshake(TriggerMode.SOFTWARE, TIMING)
    answer(handshake, handshake.triggered(Trigger("A"), 0, None), 0.01)
    slow = handshake.next_to_inspect()
    assert handshake.finished(0.79) == []
    if ends_before_the_verdict:
        inspect(slow)
    assert [part.judgement("").reason for part in handshake.finished(0.81)] == [Reason.DEADLINE]
    answer(handshake, handshake.triggered(Trigger("B"), 0.9, None), 0.91)
    if not ends_before_the_verdict:
        inspect(slow)
    assert handshake.finished(0.95) == [], "A's late pass is not B's"
    assert finish(handshake, 0.96) == {"B": None}


def test_a_part_waits_for_the_cameras_last_word_and_keeps_its_score_if_spoilt():
    handshake = Handshake(TriggerMode.SOFTWARE, TIMING)
    request = handshake.triggered(Trigger("A"), 0, None)
    handshake.frame_came(frame(0.01, request.ticket), None)
    assert finish(handshake, 0.1) == {}
    handshake.closed(Closed(request.ticket, Problem(Reason.AMBIGUOUS_FRAME, "")))
    [result] = [part.judgement("") for part in handshake.finished(0.16)]
    assert (result.verdict, result.reason, result.score) == ("undecided", Reason.AMBIGUOUS_FRAME, 0.5)


@pytest.mark.parametrize(
    ("again", "reason"),
    [
        (Trigger("A", 1), Reason.REPEATED_TRIGGER),
        (Trigger("A", 1, padded="A "), Reason.REPEATED_TRIGGER),
        (Trigger("before the restart", 0), Reason.REPEATED_TRIGGER),
        (Trigger("A", 2), None),
        (Trigger("B", 1), None),
        (Trigger("bare"), None),
    ],
)
def test_a_trigger_that_comes_again_is_never_inspected(again, reason):
    handshake = Handshake(TriggerMode.SOFTWARE, TIMING, earlier=[Trigger("before the restart", 0)])
    for trigger in (Trigger("bare"), Trigger("A", 1)):
        handshake.triggered(trigger, 0, NO_MODEL)
    finish(handshake, 0)
    if request := handshake.triggered(again, 1, None):
        answer(handshake, request, 1.01)
    assert finish(handshake, 1.1) == {again.part: reason}


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        (["ok", "ok"], "ok"),
        (["ok", "undecided"], "undecided"),
        (["undecided", "reject"], "reject"),
        (["reject", "ok"], "reject"),
        (["ok"], "undecided"),
    ],
)
def test_a_part_of_two_exposures_has_the_gravest_verdict_and_the_highest_score(verdicts, expected):
    handshake = Handshake(TriggerMode.SOFTWARE, TIMING)
    answer(handshake, handshake.triggered(Trigger("A"), 0, None, exposures=2), *[0.01, 0.2][: len(verdicts)])
    [part] = handshake.parts.values()
    for score, verdict in enumerate(verdicts, 1):
        inspect(part, FrameResult(Verdict(verdict), None, score=score))
    [result] = [part.judgement("") for part in handshake.finished(0.3)]
    assert (result.verdict, result.score) == (expected, len(verdicts))


def test_parts_in_progress_are_bounded_and_dropped_frames_are_reported():
    handshake = Handshake(TriggerMode.FREE, TIMING)
    for _ in range(MAX_PARTS_IN_PROGRESS + 1):
        handshake.frame_came(frame(0), None)
    handshake.frame_came(frame(0, lost_before=2), None)
    reasons = [part.judgement("").reason for part in handshake.finished(0)]
    assert reasons == [Reason.OVERLOAD, Reason.NO_FRAME, Reason.OVERLOAD]


@pytest.mark.parametrize(
    ("earliest", "latest", "lead_ms", "reason"),
    [
        (1.01, 1.02, 0, None),
        (0.99, 1.02, 0, Reason.AMBIGUOUS_FRAME),
        (0.98, 0.99, 0, Reason.NO_FRAME),
        (0.98, 0.99, 30, None),
        (1.19, 1.21, 0, Reason.AMBIGUOUS_FRAME),
    ],
)
def test_a_frame_is_the_parts_only_if_it_was_surely_exposed_in_its_window(earliest, latest, lead_ms, reason):
    handshake = Handshake(TriggerMode.HARDWARE, TIMING.model_copy(update={"pulse_lead_ms": lead_ms}))
    window = handshake.triggered(Trigger("A"), 1, None)
    handshake.frame_came(frame(latest, earliest=earliest), None)
    answer(handshake, window)
    assert finish(handshake, 1.3) == {"A": reason}


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    triggers=st.dictionaries(st.integers(0, 40).map(lambda n: n * 0.06), st.booleans(), max_size=8),
    exposures=st.sets(st.integers(0, 90).map(lambda n: 0.005 + n * 0.03), max_size=10),
)
def test_a_part_passes_exactly_if_one_frame_is_in_its_window_and_cannot_be_anothers(triggers, exposures):
    """`triggers` maps each time to whether the station refused that part, which is pulsed all the same."""
    handshake, verdicts, windows = Handshake(TriggerMode.HARDWARE, TIMING), [], {}
    steps = [(at, "trigger", at) for at in triggers] + [(at + 0.2, "close", at) for at in triggers]
    for now, step, at in sorted([*steps, *((at, "frame", at) for at in exposures)]):
        if step == "trigger":
            windows[at] = handshake.triggered(Trigger(str(at)), at, NO_MODEL if triggers[at] else None)
        elif step == "frame":
            handshake.frame_came(frame(at), None)
        else:
            answer(handshake, windows[at])
        verdicts += finish(handshake, now).items()

    def deserves_a_pass(at):
        frames = [exposed for exposed in exposures if at <= exposed <= at + 0.2]
        if triggers[at] or len(frames) != 1 or any(at < other < frames[0] for other in triggers):
            return False
        previous = max((other for other in triggers if other < at), default=-1)
        return frames[0] > previous + 0.2 or any(previous <= exposed < at for exposed in exposures)

    assert sorted(part for part, _ in verdicts) == sorted(map(str, triggers))
    assert {part for part, reason in verdicts if not reason} == {
        str(at) for at in triggers if deserves_a_pass(at)
    }
