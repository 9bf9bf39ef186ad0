import cv2
import numpy as np
import pytest

from program import tilewatch
from rig.camera import SimulatedCamera, compile_library, is_picture_of
from tilewatch.dataset.images import read_image, write_image
from tilewatch.dataset.imaging import IMAGING_NAME, differences, load_imaging
from tilewatch.dataset.manifest import read_manifest
from tilewatch.errors import ConfigError, DataError
from tilewatch.tools.commissioning.capture import CaptureFolder, shot_list
from tilewatch.tools.commissioning.quality import Quality
from tilewatch_training.datasets import training_samples
from tilewatch_training.simulator import Light, Scene, render


def flat(grey):
    return np.full((48, 64), grey, np.uint8)


@pytest.fixture
def station(tmp_path):
    """Its camera plays frames whose grey values count up from 100."""
    for number in range(12):
        write_image(tmp_path / f"camera/{number:02}.png", flat(100 + number))
    path = tmp_path / "station.yaml"
    path.write_text("station: line1\nmodel: not-trained-yet.tw\ncamera: {replay: camera}\n")
    return path


def captured(folder):
    rows = read_manifest(folder / "manifest.csv")
    return [(row.part, row.azimuth, int(read_image(folder / row.file)[0, 0])) for row in rows]


def test_a_plain_capture_with_a_preview_and_a_retake(station, tmp_path):
    output = tilewatch("capture", station, tmp_path / "set", "--good", 2, typed="p\n\nr\n\n")
    assert captured(tmp_path / "set") == [("good-001", None, 102), ("good-002", None, 103)]
    assert "preview: focus" in output
    assert "level 103, saturated 0.00%" in output


def test_a_genicam_cameras_frames_are_stored_without_loss_unless_they_are_stale(tmp_path):
    camera = SimulatedCamera(compile_library("producer", tmp_path), tmp_path / "camera")
    pixels = render(Scene(size=(512, 384))).pixels
    camera.show(camera.prepare(pixels))
    camera.plug_in()
    station = tmp_path / "station.yaml"
    station.write_text(
        f"station: a\nmodel: a.tw\ncamera: {{producer: '{camera.producer}', open_timeout_s: 60}}\n"
    )
    tilewatch("capture", station, tmp_path / "set", "--good", 2, "--auto")
    assert [is_picture_of(read_image(s.path), pixels) for s in training_samples(tmp_path / "set")] == [
        True
    ] * 2
    assert dict(training_samples(tmp_path / "set")[0].imaging)["ExposureTime"] == "1000"
    brighter = tmp_path / "brighter.yaml"
    brighter.write_text(station.read_text().replace("60}", "60, features: {ExposureTime: 2000}}"))
    refusal = tilewatch("capture", brighter, tmp_path / "set", "--good", 3, "--auto", status=2)
    assert "ExposureTime is 2000 and was 1000" in refusal
    camera.set("half_frozen")
    assert "repeats pixels" in tilewatch(
        "capture", station, tmp_path / "set", "--good", 3, "--auto", status=1
    )
    assert len(training_samples(tmp_path / "set")) == 2


def test_the_matrix_is_guided_and_resumes_with_the_spreadsheets_edits_kept(station, tmp_path):
    out = tmp_path / "set"
    command = ("capture", station, out, "--elevations", 45, "--azimuths", "0,90", "--levels", 0.7)
    command += ("--good", 2, "--defect", "scratch=1", "--auto")
    output = tilewatch(*command, typed="\n\nq\n")
    assert "Light one lamp only: azimuth 0°, elevation 45°, level 0.7" in output
    assert "Place part scratch-001" in output
    assert "3 of 6 frames" in output

    edited = (out / "manifest.csv").read_text("utf-8-sig").replace(",", ";").replace(";0.7", ";0,7")
    edited = (
        "Line 1\n" + edited.replace("format", "notes").replace("good-002;good;", "good-002;NG;dent").strip()
    )
    (out / "manifest.csv").write_text(edited, "utf-8")
    assert "6 of 6 frames" in tilewatch(*command, typed="\n\n")
    assert (out / "manifest.csv").read_text("utf-8").startswith(edited)
    parts = ["good-001", "good-002", "scratch-001"]
    assert captured(out) == [(part, azimuth, 100 + n) for azimuth in (0, 90) for n, part in enumerate(parts)]
    assert [(s.part, *s.condition) for s in training_samples(out)] == [
        ("good-001", 45, 0, 0.7),
        ("good-001", 45, 90, 0.7),
        ("good-002", 45, 90, 0.7),
    ]


def test_a_frame_is_taken_again_when_its_file_or_its_row_is_deleted(tmp_path):
    first, second = shot_list([None], 2, {})
    folder = CaptureFolder(tmp_path)
    folder.store(first, flat(1)).unlink()
    kept = folder.store(second, flat(2))
    folder.manifest.write_bytes(b"".join(folder.manifest.read_bytes().splitlines(keepends=True)[:2]))

    folder = CaptureFolder(tmp_path)
    assert folder.lacks(first) and folder.lacks(second)
    folder.store(first, flat(3))
    folder.store(second, flat(4))
    assert captured(tmp_path) == [("good-001", None, 3), ("good-002", None, 4)]
    assert read_image(kept)[0, 0] == 2
    assert not CaptureFolder(tmp_path).lacks(second)


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2, "features": {}}', '{"format": 1, "features": 3}'])
def test_camera_settings_that_cannot_be_read_are_named(tmp_path, text):
    (tmp_path / IMAGING_NAME).write_text(text)
    with pytest.raises(DataError, match="Move it away"):
        load_imaging(tmp_path)


def test_a_cameras_rounding_is_no_change_of_its_settings():
    then = {"ExposureTime": "800", "Width": "4096", "Gain": "0", "Gamma": "1"}
    now = {"ExposureTime": "801.2", "Width": "4092", "Gain": "0.5"}
    assert differences(then, now) == "Width is 4092 and was 4096; Gain is 0.5 and was 0"


def test_a_folder_of_other_images_is_refused(tmp_path):
    write_image(tmp_path / "photo.png", flat(9))
    with pytest.raises(ConfigError, match="new folder"):
        CaptureFolder(tmp_path)


@pytest.mark.parametrize("name", ["../up", "=sum", "OK"])
def test_a_defect_type_cannot_be_a_path_or_pass_for_good(name):
    with pytest.raises(ConfigError, match="cannot name a defect type"):
        shot_list([None], 1, {name: 1})


def test_the_readout_notices_defocus_saturation_and_darkness():
    scene = Scene(size=(1024, 768))
    sharp = render(scene).pixels
    best = Quality.of(sharp).focus

    def advice(pixels):
        return Quality.of(pixels).describe(best).partition("%. ")[2].partition(":")[0]

    assert advice(sharp) == advice(cv2.cvtColor(sharp, cv2.COLOR_GRAY2RGB)) == ""
    assert advice(render(scene, Light(level=0.7)).pixels) == ""
    assert advice(render(scene, defocus_px=2).pixels) == "SOFT"
    assert advice(render(scene, Light(level=2)).pixels) == "SATURATED"
    assert advice(render(scene, Light(level=0.1)).pixels) == "DARK"
