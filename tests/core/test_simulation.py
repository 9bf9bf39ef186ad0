"""A short form of benchmarks/line_simulation.py, and the proof that it can fail."""

from dataclasses import replace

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


@pytest.mark.parametrize(("seed", "others"), [(1, ()), (10, ("freeze_broker",) * 2 + ("pause_daemon",))])
def test_stalls_that_follow_or_hide_each_other_pass_no_old_trigger(seed, others, tmp_path):
    plan = GUARDS["triggers that were held up"].plan()
    assert Line(replace(plan, seed=seed, kinds=plan.kinds + others), tmp_path).run()["late_exposure"]


@pytest.mark.parametrize("name", GUARDS)
def test_without_a_guard_the_simulation_finds_its_fault(name, tmp_path):
    guard = GUARDS[name]
    with guard.removal, pytest.raises(BrokenPromise, match=guard.finding):
        Line(guard.plan(), tmp_path).run()
