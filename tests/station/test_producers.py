"""Producers that are slow, incomplete or broken in the ways that vendors' are."""

import numpy as np
import pytest

from program import tilewatch
from rig.camera import DESCRIPTION, is_picture_of
from tilewatch.cameras.grabber import Grabber
from tilewatch.cameras.settings import CameraSettings
from tilewatch.errors import CameraError

NOISE = np.random.default_rng(1).integers(0, 256, (60, 80), np.uint8)


def grab(camera, controls, **settings):
    camera.show(camera.prepare(NOISE))
    for control, value in controls.items():
        camera.set(control, value)
    with Grabber(CameraSettings(producer=camera.producer, **settings)) as source:
        return source.grab()


def test_a_producer_without_events_and_with_bad_urls_opens(camera):
    assert is_picture_of(grab(camera, {"no_events": "", "bad_urls": ""}), NOISE)
    with pytest.raises(CameraError, match="stream has no feature Resend"):
        grab(camera, {}, stream_features={"Resend": "On"})


def test_a_camera_is_one_camera_on_however_many_interfaces_and_whichever_of_them_fails(camera):
    assert is_picture_of(
        grab(camera, {"more_interfaces": 2, "bad_interface": "", "error": "No carrier"}), NOISE
    )
    listing = tilewatch("cameras", camera.producer)
    assert listing.count("0042") == 1
    assert "No carrier" in listing


def test_a_search_may_take_longer_than_any_one_step(camera):
    slow = {"more_interfaces": 5, "search_ms": 400, "answer_ms": 1000}
    assert is_picture_of(grab(camera, slow, open_timeout_s=2), NOISE)


def test_a_slow_restart_of_the_stream_is_no_hang(camera, monkeypatch):
    monkeypatch.setattr("tilewatch.cameras.process._SILENCE_S", 1.5)
    camera.show(camera.prepare(NOISE))
    camera.remove_clock()
    with Grabber(CameraSettings(producer=camera.producer, open_timeout_s=30)) as source:
        camera.set("restart_ms", 1800)
        camera.set("incomplete")
        with pytest.raises(CameraError, match="Part of the frame was lost"):
            source.grab()
        assert is_picture_of(source.grab(), NOISE)


def test_a_producer_that_negotiates_by_a_stream_command_is_told_to_and_takes_stream_features(camera):
    description = DESCRIPTION.replace("VendorCommand", "GVSPAdjustPacketSize")
    # All its modules share the camera's registers.
    grab(camera, {"camera.xml": description}, stream_features={"ExposureTime": "700"})
    assert (camera.is_set("commanded"), camera.exposure_time) == (True, 700)


def test_a_slow_close_is_awaited(camera):
    grab(camera, {"close_ms": 600})
    assert camera.is_set("closed")


def test_a_camera_whose_settings_are_refused_is_closed(camera):
    with pytest.raises(CameraError, match="refuses"):
        grab(camera, {"close_ms": 500}, features={"ExposureTime": "5"})
    assert camera.is_set("closed")


@pytest.mark.parametrize("fault", ["broken_system", "bad_interface", "in_use", "broken_stream"])
def test_a_producers_own_error_is_shown_and_not_blamed_on_the_cable(camera, fault):
    with pytest.raises(CameraError, match="The licence has expired") as failure:
        grab(camera, {fault: "", "error": "The licence has expired"})
    assert "cable" not in str(failure.value)


def test_a_file_that_is_no_producer_is_named_with_the_loaders_reason(tmp_path):
    (tmp_path / "text.cti").write_text("text")
    assert "too short" in tilewatch("cameras", tmp_path / "text.cti", status=1)
