import math
from dataclasses import replace

import pytest
from pytest import approx

from tilewatch.vision.spec import Backdrop
from tilewatch_training.holdout.highlights import measure_highlight
from tilewatch_training.simulator import DESIGNS, Flaw, Light, Scene, render

SCENE = Scene(seed=3, size=(1536, 1128))
BRIGHT_PART = Backdrop(part_is_bright=True, cut=0.5)


@pytest.mark.parametrize("design", DESIGNS)
def test_the_highlight_is_found_where_the_optics_put_it(design):
    backdrop = Backdrop(part_is_bright=design != "cover", cut=0.5)
    for elevation, azimuth in ((30, 0), (45, 90), (60, 180)):
        frame = render(replace(SCENE, design=design), Light(elevation, azimuth, 0.7))
        found = measure_highlight(frame.pixels, backdrop)
        assert found.inset_px == approx(67.1 * (1 - math.sin(math.radians(90 - elevation) / 2)), abs=2.5)
        assert math.cos(math.radians(found.bearing_deg - azimuth)) > 0.98


def test_saturation_follows_the_level():
    dim, full = (measure_highlight(render(SCENE, Light(level=n)).pixels, BRIGHT_PART) for n in (0.7, 1))
    assert dim.saturated_share == 0
    assert 0.001 < full.saturated_share < 0.05


def test_the_zone_holds_burrs_in_the_rendered_glint_and_none_on_the_unlit_side():
    in_glint, unlit = [], []
    for seed in range(6):
        for azimuth in (0, 180):
            frame = render(Scene(seed, size=(1024, 768), flaws=(Flaw("burr", y=400),)), Light(45, azimuth))
            on_defect = measure_highlight(frame.pixels, BRIGHT_PART, frame.mask > 0).on_defect
            if frame.truth[0].in_highlight:
                in_glint.append(on_defect)
            if (frame.truth[0].box[0] > 512) == (azimuth == 180):
                unlit.append(on_defect)
    assert len(in_glint) >= 4 and all(in_glint)
    assert unlit == [False] * 6


def test_a_glinting_scratch_on_the_face_is_not_in_the_zone():
    frame = render(replace(SCENE, flaws=(Flaw("scratch", strength=1.5, angle_deg=90),)))
    assert measure_highlight(frame.pixels, BRIGHT_PART, frame.mask > 0).on_defect is False


def test_an_empty_belt_has_no_highlight():
    assert measure_highlight(render(replace(SCENE, parts=0)).pixels, BRIGHT_PART).inset_px is None
