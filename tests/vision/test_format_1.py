"""`format-1.tw` was written by the release of format 1, which also gave these figures.

It learned 16 small brackets and three defects, with one region ignored. To keep it small, two random layers
stood in for the pretrained ones.
"""

from pathlib import Path

import pytest

from tilewatch import Inspector
from tilewatch_training.simulator import Flaw, Scene, render


@pytest.mark.parametrize(
    ("part", "score", "heat", "looks", "direction"),
    [
        ({}, 0.35997, 139.296, [], 0.252),
        ({"fault": "stain"}, 1.81456, 279.660, ["whole"], 0.783),
        ({"fault": "missing_bore"}, 3.97720, 431.423, ["outline"], 0.35),
        ({"flaws": (Flaw("scratch", 2),)}, 2.63168, 180.439, ["tile"], 0.253),
    ],
)
def test_a_model_of_format_1_gives_its_old_scores(part, score, heat, looks, direction):
    with Inspector.load(Path(__file__).with_name("format-1.tw")) as inspector:
        result = inspector.inspect(render(Scene(seed=5, size=(512, 384), **part)).pixels)
    assert result.verdict == ("reject" if looks else "ok")
    assert (result.score, result.heatmap.sum()) == pytest.approx((score, heat), rel=1e-3)
    assert [defect.look for defect in result.defects] == looks
    assert result.lighting["direction"] == pytest.approx(direction, abs=0.002)
