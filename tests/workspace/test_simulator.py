import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from program import tilewatch
from tilewatch.dataset.images import read_image
from tilewatch.errors import ConfigError
from tilewatch_training.datasets import evaluation_samples, training_samples
from tilewatch_training.simulator import (
    DESIGNS,
    FAULTS,
    FLAWS,
    UM_PER_PX,
    Flaw,
    Light,
    PlacementError,
    Scene,
    render,
    sets,
)
from tilewatch_training.simulator.shapes import Pose, Rounded

GOOD = Scene(seed=7, size=(1024, 768))


def change(scene, light=Light()):  # noqa: B008
    """What a scene's defects add to the picture of the same part without them."""
    frame = render(scene, light)
    return frame, frame.pixels.astype(int) - render(replace(scene, flaws=(), fault=None), light).pixels


def highlight_px(elevation):
    """How far from the start of the right-hand chamfer its brightest line lies."""
    pixels = render(GOOD, Light(elevation, 0, 0.7)).pixels.astype(np.float32)
    start = max(x for x, _ in GOOD.shape.outline.points) + GOOD.shape.outline.radius - GOOD.shape.chamfer_px
    along, down = np.meshgrid(np.arange(0, 60, 0.1), np.arange(-80.0, 80))
    x, y = (v.astype(np.float32) for v in GOOD.pose().to_frame(start + along, down))
    profile = cv2.remap(pixels, x, y, cv2.INTER_CUBIC).mean(axis=0)
    return np.average(along[0], weights=np.maximum(profile - 0.9 * profile.max(), 0))


def test_the_highlight_lies_and_moves_as_the_optics_say():
    seen = {elevation: highlight_px(elevation) for elevation in (30, 45, 60)}
    for elevation, position in seen.items():
        assert position == pytest.approx(1000 / UM_PER_PX * math.sin(math.radians(90 - elevation) / 2), abs=1)
    assert seen[30] - seen[45] == pytest.approx(7.9, abs=0.5)
    assert seen[45] - seen[60] == pytest.approx(8.3, abs=0.5)


@pytest.mark.parametrize("azimuth", [0, 90, 180, 270])
def test_the_outer_highlight_faces_the_lamp(azimuth):
    y, x = np.nonzero(render(GOOD, Light(45, azimuth)).pixels > 240)
    assert math.cos(math.atan2(384 - np.median(y), np.median(x) - 512) - math.radians(azimuth)) > 0.9


def test_the_level_scales_the_picture_and_defocus_softens_it():
    sharp = render(GOOD).pixels
    assert render(GOOD, Light(level=0.5)).pixels.mean() == pytest.approx(sharp.mean() / 2, rel=0.02)
    soft = render(GOOD, defocus_px=3).pixels
    assert np.abs(np.diff(soft.astype(int))).max() < np.abs(np.diff(sharp.astype(int))).max() / 2


def test_a_seed_is_one_physical_part():
    def marks(scene, light):
        face = render(scene, light).pixels[200:300, 300:560].astype(np.float32)
        return (face - cv2.blur(face, (21, 21))).ravel()

    assert np.array_equal(render(GOOD).pixels, render(GOOD).pixels)
    assert np.corrcoef(marks(GOOD, Light()), marks(GOOD, Light(30, 0, 0.7)))[0, 1] > 0.7
    assert abs(np.corrcoef(marks(GOOD, Light()), marks(replace(GOOD, seed=8), Light()))[0, 1]) < 0.4


def test_a_defect_stays_on_its_spot_when_the_part_is_laid_down_again():
    scene = replace(GOOD, flaws=(Flaw("dent"),))
    spots = []
    for shot in (0, 1):
        y, x = np.nonzero(render(scene, shot=shot).mask)
        spots.append(scene.pose(shot).to_part(x.mean(), y.mean()))
    assert scene.pose(0) != scene.pose(1)
    assert spots[0] == pytest.approx(spots[1], abs=0.7)


def test_flaws_have_their_stated_size_and_place():
    flaws = (
        Flaw("scratch", x=512, y=250, angle_deg=90, length_um=1490),
        Flaw("dent", x=640, y=512),
        Flaw("burr", y=400, angle_deg=0),
    )
    frame, added = change(replace(GOOD, flaws=flaws))
    scratch, dent, burr = (truth.box for truth in frame.truth)
    assert scratch[3] == pytest.approx(100, abs=2)
    assert np.count_nonzero(frame.mask[220:280, 500:524]) / 60 == pytest.approx(3, abs=0.5)
    assert (dent[0] + dent[2] / 2, dent[1] + dent[3] / 2) == pytest.approx((640.5, 512.5), abs=1)
    assert dent[2:] == pytest.approx((6.7, 6.7), abs=1.3)
    assert burr[2] == pytest.approx(10, abs=1)
    assert not added[cv2.dilate(frame.mask, np.ones((13, 13))) == 0].any()


def test_a_dents_bright_and_dark_spots_swap_with_the_light():
    scene = replace(GOOD, flaws=(Flaw("dent", x=640, y=512),))
    for azimuth, lit, shaded in ((0, 638, 642), (180, 642, 638)):
        _, added = change(scene, Light(45, azimuth))
        assert added[512, lit] > 20
        assert added[512, shaded] < -20


def test_a_scratch_is_fainter_along_the_light_and_at_low_strength():
    def contrast(angle, strength):
        flaw = Flaw("scratch", strength, x=560, y=500, angle_deg=angle, length_um=1200)
        return np.ptp(change(replace(GOOD, flaws=(flaw,)))[1])

    assert contrast(0, 1) < 0.8 * contrast(90, 1)
    for angle in (0, 90):
        assert contrast(angle, 0.4) / contrast(angle, 1) == pytest.approx(0.4, abs=0.1)


def test_a_burr_is_in_the_highlight_only_under_the_lamp_it_faces():
    scene = replace(GOOD, flaws=(Flaw("burr", y=400),))
    facing = 0 if render(scene).truth[0].box[0] > 512 else 180
    assert any(render(scene, Light(elevation, facing)).truth[0].in_highlight for elevation in (30, 45, 60))
    assert not render(scene, Light(45, facing + 180)).truth[0].in_highlight


def test_a_flaw_off_the_part_is_refused():
    with pytest.raises(PlacementError, match="flat face"):
        render(replace(GOOD, flaws=(Flaw("dent", x=5, y=5),)))


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_faults_mask_covers_what_it_changes(design, fault):
    frame, added = change(replace(GOOD, design=design, fault=fault))
    assert [truth.type for truth in frame.truth] == [fault]
    assert np.abs(added[frame.mask > 0]).mean() > 8
    # Beyond the mask only the shadow on the belt moves, and that is short.
    assert np.abs(added[cv2.dilate(frame.mask, np.ones((101, 101))) == 0]).mean() < 3


def test_empty_belt_two_parts_and_dark_parts():
    def parts(scene):
        _, _, stats, _ = cv2.connectedComponentsWithStats((render(scene).pixels > 70).astype(np.uint8))
        return np.count_nonzero(stats[1:, cv2.CC_STAT_AREA] > 2000)

    assert [parts(replace(GOOD, parts=count)) for count in (0, 1, 2)] == [0, 1, 2]
    cover = render(replace(GOOD, design="cover", size=(1001, 750), rgb=True)).pixels
    assert cover.shape == (750, 1001, 3)
    assert cover[375, 500].mean() < 80 < cover[10, 990].mean()
    assert cover[375, 500, 2] > cover[375, 500, 0]


def test_the_full_size_part_covers_most_of_the_frame():
    pixels = render(Scene()).pixels
    assert pixels.shape == (3000, 4096)
    assert (pixels > 60).mean() > 0.6


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(-300, 300), st.floats(-300, 300), st.floats(-3, 3))
def test_distances_and_poses_agree_with_opencv(x, y, turn):
    points = ((-100, -50), (80, -90), (120, 60), (-40, 100))
    expected = -cv2.pointPolygonTest(np.array(points, np.float32), (x, y), True) - 10
    for order in (points, points[::-1]):
        assert Rounded(order, 10).distance(np.array([x]), np.array([y]))[0] == pytest.approx(
            expected, abs=0.01
        )
    pose = Pose(12, -7, turn)
    assert pose.to_frame(*pose.to_part(x, y)) == pytest.approx((x, y), abs=1e-6)


def test_a_written_set_reads_the_same_with_and_without_its_manifest(tmp_path):
    def read():
        samples = training_samples(tmp_path) + evaluation_samples(tmp_path)
        return {(s.path, s.defective, s.defect_type, s.mask) for s in samples}

    shots = sets.inspection_set(Scene(size=(512, 384)), train=2, good=1, per_flaw=1, per_fault=1)
    sets.write_set(tmp_path, shots)
    listed = read()
    assert {defect_type for _, _, defect_type, _ in listed} == {None, *FLAWS, *FAULTS}
    for sample in evaluation_samples(tmp_path):
        assert sample.boxes == ((cv2.boundingRect(read_image(sample.mask)),) if sample.defective else ())
    with pytest.raises(ConfigError, match="not empty"):
        sets.write_set(tmp_path, shots)
    (tmp_path / "manifest.csv").unlink()
    assert read() == listed


def test_the_command_writes_a_matrix_that_training_reads(tmp_path):
    options = ("--matrix", "--size", "512x384", "--train", 1, "--defective", 1, "--format", "bmp")
    assert "48 frames" in tilewatch("simulate", tmp_path / "matrix", *options)
    assert len({sample.condition for sample in training_samples(tmp_path / "matrix")}) == 24
    assert "bracket, flange, cover" in tilewatch("simulate", tmp_path / "other", "--part", "gear", status=2)


def test_the_matrix_shows_the_same_parts_under_every_light():
    shots = sets.matrix_set(Scene())
    assert (len(shots), len({shot.name for shot in shots})) == (1440, 1440)
    assert (len({shot.light for shot in shots}), len({shot.scene for shot in shots})) == (24, 60)
    assert {shot.scene.seed for shot in shots}.isdisjoint(
        s.scene.seed for s in sets.matrix_set(Scene(seed=1))
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_burr_that_stands_out_reaches_its_length_over_a_clean_belt(seed):
    scene = Scene(seed=seed, size=(1024, 768), flaws=(Flaw("burr", stands_out=True),), dust=False)
    frame = render(scene)
    y, x = np.nonzero(frame.mask)
    beyond = scene.shape.outline.distance(*scene.pose().to_part(x.astype(float), y.astype(float)))
    assert beyond.min() < 0
    assert beyond.max() == pytest.approx(10, abs=2.5)
    plain = render(Scene(seed=seed, size=(1024, 768), dust=False))
    assert np.abs(frame.pixels[y, x].astype(int) - plain.pixels[y, x]).max() > 15
