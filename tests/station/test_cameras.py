"""Frames through the real harvesters, from our producer and from the one inside the genicam wheel."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from rig.camera import DESCRIPTION, is_picture_of
from tilewatch.cameras.grabber import Grabber
from tilewatch.cameras.process import list_cameras
from tilewatch.cameras.settings import CameraSettings
from tilewatch.dataset.images import write_image
from tilewatch.errors import CameraError

VIKY = Path(find_spec("genicam").origin).with_name("viky.cti")
NOISE = np.random.default_rng(1).integers(0, 256, (60, 80), np.uint8)
ORANGE = np.full((60, 80, 3), (220, 120, 20), np.uint8)


def grabber(camera, **settings):
    return Grabber(CameraSettings(producer=camera.producer, open_timeout_s=30, **settings))


@pytest.mark.parametrize(
    ("pixel_format", "pixels"),
    [
        ("Mono8", NOISE),
        ("Mono12", NOISE),
        ("Mono12p", NOISE),
        ("Mono10p", NOISE),
        ("BayerRG8", ORANGE),
        ("RGB8", ORANGE),
    ],
)
def test_pixels_arrive_without_their_padding(camera, pixel_format, pixels):
    camera.show(camera.prepare(pixels, pixel_format, padding=30))
    with grabber(camera, pixel_format=pixel_format) as source:
        assert is_picture_of(source.grab(), pixels)


@pytest.mark.parametrize("trigger", ["mqtt", "free"])
def test_a_grab_shows_what_is_in_view_now(camera, trigger):
    scenes = [camera.prepare(np.full((8, 8), 2 * value, np.uint8)) for value in range(15)]
    camera.show(scenes[0])
    camera.set("first_id", 65530)
    with grabber(camera, trigger=trigger, features={"AcquisitionFrameRate": "20"}) as source:
        for value, scene in enumerate(scenes):
            camera.show(scene)
            assert source.grab()[0, 0] // 2 == value


def test_a_slow_frame_never_answers_the_next_trigger(any_camera):
    camera = any_camera
    camera.show(camera.prepare(NOISE))
    with grabber(camera) as source:
        camera.set("transfer_ms", 1000)
        with pytest.raises(CameraError, match=r"(?i)no frame"):
            source.grab(timeout_s=0.3)
        camera.clear("transfer_ms")
        camera.show(camera.prepare(255 - NOISE))
        assert is_picture_of(source.grab(), 255 - NOISE)


@pytest.mark.parametrize("name", [None, "RGB8", "rgb8packed"])
def test_a_format_works_under_its_name_in_gige_vision_1(camera, name):
    camera.show(camera.prepare(ORANGE, "RGB8"))
    camera.set("camera.xml", DESCRIPTION.replace('"RGB8"', '"RGB8Packed"'))
    with grabber(
        camera, **{"pixel_format": name} if name else {"features": {"PixelFormat": "RGB8Packed"}}
    ) as source:
        assert is_picture_of(source.grab(), ORANGE)


def test_a_format_that_the_camera_ignores_is_noticed(camera):
    camera.show(camera.prepare(NOISE))
    camera.set("ignore_format")
    with pytest.raises(CameraError, match="sent Mono8"), grabber(camera, pixel_format="Mono12"):
        pass


@pytest.mark.parametrize(
    ("trigger", "fault", "cause"),
    [("hardware", "frozen", "repeats pixels"), ("mqtt", "ignore_trigger", "nobody asked for")],
)
def test_a_camera_that_fails_its_test_frames_is_not_used(any_camera, trigger, fault, cause):
    any_camera.show(any_camera.prepare(np.tile(NOISE, (4, 4))))
    any_camera.set(fault)
    settings = CameraSettings(
        producer=any_camera.producer,
        trigger=trigger,
        features={"AcquisitionFrameRate": "200"},
        open_timeout_s=30,
    )
    with pytest.raises(CameraError, match=cause), Grabber(settings):
        pass


def test_the_clock_is_used_only_if_the_frames_bear_it_out(camera):
    camera.show(camera.prepare(NOISE))
    with grabber(camera) as source:
        assert source.has_clock
    camera.set("no_stamps")
    with grabber(camera, features={"ExposureTime": "800"}) as source:
        assert not source.has_clock
        assert is_picture_of(source.grab(), NOISE), "the exposure time is put back after the test frames"


def test_a_camera_without_a_clock_that_was_tested_in_the_dark_is_tested_again_in_the_light(camera):
    camera.remove_clock()
    camera.show(camera.prepare(0 * NOISE))
    with grabber(camera) as source:
        camera.show(camera.prepare(NOISE))
        with pytest.raises(CameraError, match="test frames were too dark"):
            source.grab()
        assert is_picture_of(source.grab(), NOISE)


def test_features_are_applied_in_order(camera):
    camera.show(camera.prepare(NOISE))
    with grabber(camera, features=[{"ExposureTime": "500", "ReverseX": "Off"}, {"ExposureTime": "800"}]):
        assert camera.exposure_time == 800


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"features": {"ExposureTim": "800"}}, "nearest it has is ExposureTime"),
        ({"features": {"ExposureTime": "5"}}, "from 10 to 100000"),
        ({"features": {"TriggerMode": "Off"}}, "does not fit `trigger: mqtt`"),
        (
            {"stream_features": {"ReversX": "On"}},
            "stream has no feature ReversX. The nearest it has is ReverseX",
        ),
        ({"serial": "42"}, "no camera 42, only 0042"),
    ],
)
def test_wrong_settings_get_a_remedy(camera, settings, advice):
    camera.show(camera.prepare(NOISE))
    with pytest.raises(CameraError, match=advice), grabber(camera, **settings):
        pass


def test_a_wrong_producer_path_is_not_an_empty_list(tmp_path):
    with pytest.raises(CameraError, match="Cannot load the GenTL producer"):
        list_cameras(tmp_path / "missing.cti")


def test_viky_lists_three_cameras_and_delivers_frames():
    assert [found.serial for found in list_cameras(VIKY).cameras] == ["0", "1", "2"]
    with pytest.raises(CameraError, match="one of 0, 1, 2"), Grabber(CameraSettings(producer=VIKY)):
        pass
    with Grabber(CameraSettings(producer=VIKY, serial="0", trigger="free", open_timeout_s=30)) as red_camera:
        pixels = red_camera.grab()
    assert pixels.shape == (400, 400, 3)
    assert pixels[..., 0].sum() > pixels[..., 2].sum()


def test_a_folder_plays_in_order_and_names_a_damaged_file(tmp_path):
    write_image(tmp_path / "a.png", NOISE)
    (tmp_path / "b.png").write_bytes((tmp_path / "a.png").read_bytes()[:200])
    write_image(tmp_path / "c.png", ORANGE)
    with Grabber(CameraSettings(replay=tmp_path, open_timeout_s=30)) as folder:
        assert np.array_equal(folder.grab(), NOISE)
        with pytest.raises(CameraError, match=r"b\.png"):
            folder.grab()
        assert np.array_equal(folder.grab(), ORANGE)
        assert np.array_equal(folder.grab(), NOISE)
