import json

import pytest
from pytest import approx

from program import tilewatch
from tilewatch.tools.commissioning.matrix import Matrix
from tilewatch.tools.commissioning.optics import Optics
from tilewatch.tools.commissioning.plan import Bracket, Plan


def test_the_reference_stations_figures():
    plan = json.loads(tilewatch("plan", "--json"))
    assert plan["um_per_px"] == approx(14.9, abs=0.05)
    assert plan["field_mm"] == approx([61, 45], abs=0.5)
    assert plan["magnification"] == approx(0.23, abs=0.005)
    assert plan["object_distance_mm"] == approx(186, abs=0.5)
    assert plan["working_distance"]["met"]
    assert plan["edge_ray_deg"] == approx(9.3, abs=0.05)
    assert plan["tiles"] == {"columns": 8, "rows": 6, "count": 48}
    assert [defect["px"] for defect in plan["defects"]] == approx([3.0, 6.7, 10], rel=0.01)
    assert not any(defect["too_small"] for defect in plan["defects"])
    shifts = [
        (s["from_deg"], s["to_deg"], round(s["mm"], 3), round(s["px"], 1)) for s in plan["highlight_shifts"]
    ]
    assert shifts == [(60, 45, 0.124, 8.3), (45, 30, 0.117, 7.9)]
    assert (plan["matrix"]["conditions"], plan["matrix"]["frames"]) == (24, 1440)
    assert (plan["short_budget"]["conditions"], plan["short_budget"]["frames"]) == (12, 720)
    assert plan["bracket"]["elevation_inside"] and plan["bracket"]["azimuth_inside"]
    assert not plan["one_condition_is_enough"]


def test_what_will_not_work_is_flagged():
    text = tilewatch(
        "plan", "--focal-mm", 25, "--defect", "pit=30", "--defect", 90, "--bracket-elevation", 58
    )
    assert "pit: 30 µm is 2.01 px, UNDER 3 px" in text
    assert "90 µm is 6.0 px" in text
    assert "133 mm is 27 mm TOO SHORT" in text
    assert "Elevation 58° ± 5° reaches OUTSIDE" in text


@pytest.mark.parametrize(
    "option", [("--field-mm", "0"), ("--sensor", "12MP"), ("--elevations", "30,abc"), ("--azimuths", "nan")]
)
def test_bad_input_is_a_usage_error(option):
    assert tilewatch("plan", *option, status=2).startswith("error: ")


def test_saturated_highlights_keep_both_levels():
    assert Plan(highlights_saturate=True).to_record()["short_budget"]["frames"] == 1440


def test_the_lens_barrel_takes_from_the_working_distance():
    assert not Plan(Optics(), lens_front_mm=30).to_record()["working_distance"]["met"]


@pytest.mark.parametrize(
    ("setup", "enough"),
    [
        ({"dome": True}, True),
        ({"fixed_jig": True, "matt": True}, True),
        ({"matt": True}, False),
        ({"fixed_jig": True}, False),
    ],
)
def test_when_one_condition_is_enough(setup, enough):
    assert ("One condition of 60 frames is enough" in Plan(**setup).describe()) == enough


@pytest.mark.parametrize(
    ("azimuths", "centre", "tolerance", "inside"),
    [
        ((0, 90, 180, 270), 358, 10, True),
        ((0, 90), 45, 45, True),
        ((0, 90), 0, 5, False),
        ((0, 90), 200, 0, False),
        ((350, 10), 0, 10, True),
        ((0, 180), 90, 5, False),
        ((0,), 0, 0, True),
        ((0,), 0, 1, False),
    ],
)
def test_an_azimuth_is_covered_only_between_near_neighbours(azimuths, centre, tolerance, inside):
    plan = Plan(matrix=Matrix(azimuths=azimuths), bracket=Bracket(45, centre, tolerance))
    assert plan.to_record()["bracket"]["azimuth_inside"] == inside
