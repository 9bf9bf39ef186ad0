import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from tilewatch import Inspector
from tilewatch.records import Reason, Verdict
from tilewatch.vision.graph import Graph
from tilewatch_training.simulator import FAULTS, FLAWS, Flaw, Light


def touches(defect, box):
    x, y, width, height = box
    return -defect.width < defect.x - x < width and -defect.height < defect.y - y < height


def test_good_parts_pass_under_a_lamp_that_varies(inspector, picture):
    frames = [picture(seed, Light(level=level)) for seed, level in enumerate(np.linspace(0.9, 1.1, 20))]
    results = [inspector.inspect(frame.pixels) for frame in frames]
    assert sum(result.verdict is Verdict.OK for result in results) >= 19
    assert all(result.verdict is not Verdict.UNDECIDED for result in results)
    assert all((result.score > 1) == bool(result.defects) for result in results)


@pytest.mark.parametrize("kind", FLAWS)
def test_small_defects_are_rejected_with_a_box_on_them(inspector, picture, kind):
    found = 0
    for seed in range(10):
        frame = picture(seed, flaws=(Flaw(kind),))
        result = inspector.inspect(frame.pixels)
        found += result.verdict is Verdict.REJECT and touches(result.defects[0], frame.truth[0].box)
    assert found >= 8


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_of_the_whole_part_are_rejected(inspector, picture, fault):
    assert inspector.inspect(picture(fault=fault).pixels).verdict is Verdict.REJECT


def test_a_scratch_along_a_seam_is_found(inspector, picture):
    frame = picture(flaws=(Flaw("scratch", x=512, angle_deg=90),))
    assert touches(inspector.inspect(frame.pixels).defects[0], frame.truth[0].box)


def test_a_pit_as_dark_as_the_belt_is_not_taken_for_belt(inspector, picture):
    frame = picture(flaws=(Flaw("dent", strength=0.05),))
    x, y, *_ = frame.truth[0].box
    frame.pixels[y - 12 : y + 12, x - 12 : x + 12] = frame.pixels[:24, :24]
    assert touches(inspector.inspect(frame.pixels).defects[0], frame.truth[0].box)


def test_a_burr_that_stands_out_past_the_edge_is_found(inspector, picture):
    pixels = picture().pixels
    y = 480
    edge = np.flatnonzero(pixels[y] > 90)[-1]
    pixels[y - 5 : y + 5, edge - 3 : edge + 10] = pixels[y, edge - 8]
    result = inspector.inspect(pixels)
    assert result.verdict is Verdict.REJECT
    assert touches(result.defects[0], (edge - 3, y - 5, 13, 10))


def test_the_record_is_plain_json_with_sizes_in_millimetres(inspector, picture):
    result = inspector.inspect(picture(flaws=(Flaw("scratch"), Flaw("dent"))).pixels)
    record = json.loads(json.dumps(result.to_record(), allow_nan=False))
    scores = [defect["score"] for defect in record["defects"]]
    assert (record["verdict"], record["reason"], record["model"]["name"]) == ("reject", "defect", "small")
    assert scores == sorted(scores, reverse=True)
    assert record["score"] == pytest.approx(scores[0], rel=1e-4)
    assert record["score"] == pytest.approx(result.heatmap.max(), rel=1e-4)
    assert record["defects"][0]["width_mm"] == pytest.approx(record["defects"][0]["width"] * 0.0149, abs=1e-3)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda draw: draw(parts=0).pixels, Reason.NO_PART),
        (lambda draw: draw(parts=2).pixels, Reason.MULTIPLE_PARTS),
        (lambda draw: np.pad(draw().pixels[:, 250:], ((0, 0), (0, 250)), "edge"), Reason.PART_CUT_OFF),
        (lambda draw: draw().pixels * 0, Reason.EXPOSURE),
        (lambda draw: draw().pixels | 255, Reason.EXPOSURE),
        (lambda draw: draw(light=Light(level=0.1)).pixels, Reason.EXPOSURE),
        (lambda draw: draw(light=Light(level=3)).pixels, Reason.EXPOSURE),
        (lambda draw: draw().pixels[:-8], Reason.FRAME_MISMATCH),
        (lambda draw: draw(rgb=True).pixels, Reason.FRAME_MISMATCH),
        (lambda draw: draw().pixels / 255, Reason.FRAME_MISMATCH),
        (lambda draw: draw().pixels.ravel(), Reason.FRAME_MISMATCH),
        (lambda draw: None, Reason.FRAME_MISMATCH),
    ],
)
def test_a_frame_that_cannot_be_judged_is_undecided(inspector, picture, change, reason):
    result = inspector.inspect(change(picture))
    assert (result.verdict, result.reason) == (Verdict.UNDECIDED, reason)
    assert result.detail


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"light": Light(elevation_deg=30)}, Reason.LIGHTING),
        ({"light": Light(elevation_deg=60)}, Reason.LIGHTING),
        ({"light": Light(azimuth_deg=90)}, Reason.LIGHTING),
        ({"light": Light(level=0.6)}, Reason.EXPOSURE),
        ({"defocus_px": 3}, Reason.FOCUS),
    ],
)
@pytest.mark.parametrize("flaws", [(), (Flaw("scratch"),)])
def test_untaught_light_is_neither_passed_nor_scrapped(inspector, picture, change, reason, flaws):
    result = inspector.inspect(picture(flaws=flaws, **change).pixels)
    assert (result.verdict, result.reason) == (Verdict.UNDECIDED, reason)
    assert result.score is not None
    assert max(map(abs, result.lighting.values())) > 1


def test_one_tile_that_fails_leaves_the_frame_undecided(inspector, picture, monkeypatch):
    run, calls = Graph.__call__, iter(range(100))

    def failing(graph, values):
        if values.shape == (552, 552) and next(calls) == 2:
            raise RuntimeError("the delegate failed")
        return run(graph, values)

    monkeypatch.setattr(Graph, "__call__", failing)
    assert inspector.inspect(picture().pixels).reason is Reason.INTERNAL_ERROR
    assert inspector.inspect(picture().pixels).verdict is Verdict.OK


def test_a_lack_of_memory_is_named_without_a_traceback(inspector, picture, monkeypatch, caplog):
    def failing(graph, values):
        raise MemoryError

    monkeypatch.setattr(Graph, "__call__", failing)
    result = inspector.inspect(picture().pixels)
    assert result.reason is Reason.INTERNAL_ERROR
    assert "not enough memory" in result.detail
    assert "Traceback" not in caplog.text


def test_results_do_not_depend_on_threads(inspector, small_model, picture):
    frames = [picture(seed, flaws=(Flaw("dent"),)).pixels for seed in range(6)]
    with Inspector.load(small_model, threads=1) as single, ThreadPoolExecutor(3) as callers:
        for one, many in zip(
            map(single.inspect, frames), callers.map(inspector.inspect, frames), strict=True
        ):
            assert replace(one, time="", timings_ms={}) == replace(many, time="", timings_ms={})
            assert np.array_equal(one.heatmap, many.heatmap)
