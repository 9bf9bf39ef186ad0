"""With the shipped timings, and a PLC that sends each part as soon as it has the last one's verdict."""

import pytest

from simulation.camera import Make
from simulation.line import Line, Plan
from tilewatch.records.camera import TriggerMode


@pytest.mark.parametrize("missed", [0, 7], ids=["the first", "a later one"])
@pytest.mark.parametrize("transfer_s", [0.005, 0.11])
@pytest.mark.parametrize("has_clock", [True, False], ids=["clock", "no clock"])
def test_one_missed_pulse_costs_one_part_though_a_restart_takes_250_ms(
    tmp_path, has_clock, transfer_s, missed
):
    make = Make(has_clock, transfer_s, restart_s=0.25, ids_restart=True)
    line = Line(
        Plan(0, TriggerMode.HARDWARE, has_clock, triggers=20, faults=0, kinds=(), make=make), tmp_path
    )
    plc, pulse = line.plc, line.plc.pulse
    plc.pulse = lambda: plc.part == missed or pulse()
    line.promises.calm_from = 60
    counts = line.run()
    assert (counts["no_frame"], counts["ok"] + counts["defect"]) == (1, 19)
