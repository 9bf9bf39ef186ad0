"""A short form of benchmarks/line_simulation.py, and the proof that it can fail."""

import pytest

from simulation.guards import GUARDS
from simulation.line import Line, plans
from simulation.world import BrokenPromise

SHORT = [*plans(0, 10, 10_000, 600), *plans(3, 4, 4000, 240, over_modbus=True)]


@pytest.mark.parametrize("plan", SHORT, ids=lambda plan: f"seed {plan.seed}")
def test_every_promise_is_kept_through_overlapping_faults(plan, tmp_path):
    counts = Line(plan, tmp_path).run()
    assert (counts["triggers"], counts["faults"]) == (1000, 60)
    assert counts["ok"] > 300


def test_a_broker_that_moves_a_little_between_freezes_passes_no_old_trigger(tmp_path):
    assert Line(GUARDS["triggers that were held up"].plan(), tmp_path).run()["late_exposure"]


@pytest.mark.parametrize("name", GUARDS)
def test_without_a_guard_the_simulation_finds_its_fault(name, tmp_path):
    guard = GUARDS[name]
    with guard.removal, pytest.raises(BrokenPromise, match=guard.finding):
        Line(guard.plan(), tmp_path).run()
