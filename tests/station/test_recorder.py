"""What is kept and what is dropped, on real files."""

import itertools
import shutil

import numpy as np
import pytest

from tilewatch.dataset.images import find_images, read_image
from tilewatch.records import FrameResult, ModelId, Verdict
from tilewatch.records.parts import Exposure, FinishedPart, PartResult
from tilewatch.records.review import Label
from tilewatch.storage.recorder import Recorder
from tilewatch.storage.recording import Recording
from tilewatch.storage.settings import RecordingSettings

PIXELS = np.random.default_rng(0).integers(0, 256, (250, 400), np.uint8)
TEN_FRAMES_GB = 10.5 * PIXELS.nbytes / 1e9


@pytest.fixture
def recording(tmp_path):
    return Recording(tmp_path, writable=True)


@pytest.fixture
def outcome():
    numbers = itertools.count(1)

    def outcome(verdict, pixels=PIXELS, model="first"):
        heatmap = np.full((4, 4), 1.5, np.float32)
        found = FrameResult(Verdict(verdict), None, model=ModelId(model, model), heatmap=heatmap)
        return PartResult(found, None, "line1", "default", seq=next(numbers)), Exposure(
            pixels, found, model.encode()
        )

    return outcome


def finished(result, exposure):
    return FinishedPart(result, (exposure,))


def recorder_for(recording, look_up=lambda _: None, **settings):
    return Recorder(recording, RecordingSettings(**{"min_free_gb": 0} | settings), look_up)


def kept(recording):
    seqs = [frame.result.seq for frame in recording.frames()]
    assert [int(path.stem) for path in find_images(recording.folder)] == seqs
    return seqs


@pytest.mark.parametrize(
    "pixels", [PIXELS, np.dstack([PIXELS, ~PIXELS, PIXELS // 2]), PIXELS * np.uint16(13)]
)
def test_frames_are_kept_losslessly_with_heatmap_and_model(recording, outcome, pixels):
    recorder_for(recording).keep(*outcome("reject", pixels))
    frame = recording.get(1)
    assert np.array_equal(read_image(frame.path), pixels)
    assert (frame.heatmap() == 1.5).all()
    assert frame.model.read_bytes() == b"first"


@pytest.mark.parametrize(
    ("keep", "seqs"), [("sample", [1, 3, 5, 6]), ("all", [1, 2, 3, 4, 5, 6, 7]), ("none", [])]
)
def test_what_is_kept(recording, outcome, keep, seqs):
    recorder = recorder_for(recording, keep=keep, good_every=3)
    for verdict in ("ok", "ok", "reject", "ok", "ok", "undecided", "ok"):
        recorder.offer(finished(*outcome(verdict)))
    recorder.close()
    assert kept(recording) == seqs


def test_the_oldest_go_first_and_their_model_with_them(recording, outcome):
    recorder = recorder_for(recording, quota_gb=TEN_FRAMES_GB)
    for number in range(16):
        recorder.keep(*outcome("ok" if number % 2 else "reject", model="first" if number < 4 else "second"))
    assert kept(recording) == list(range(7, 17))
    assert [path.name for path in (recording.folder / "models").iterdir()] == ["second.tw"]
    on_disk = sum(path.stat().st_size for path in recording.folder.glob("*/**/*.*"))
    assert on_disk <= recorder.summary().bytes <= TEN_FRAMES_GB * 1e9


def test_a_storm_of_rejects_spares_good_samples_and_labelled_frames(recording, outcome):
    recorder = recorder_for(recording, quota_gb=TEN_FRAMES_GB)
    for verdict in ["reject"] + ["ok"] * 9:
        recorder.keep(*outcome(verdict))
    assert recording.set_label(1, Label(defective=False))
    for _ in range(30):
        recorder.keep(*outcome("reject"))
    assert kept(recording) == [1, 8, 9, 10, *range(34, 41)]
    assert (recorder.summary().frames, recorder.summary().labelled_frames) == (10, 1)

    assert recording.set_label(1, None)
    recorder.keep(*outcome("reject"))
    assert 1 not in kept(recording)


def test_below_the_floor_of_free_disk_a_frame_is_counted_and_labels_stay(recording, outcome):
    for _ in range(2):
        recorder_for(recording).keep(*outcome("reject"))
    recording.set_label(2, Label(defective=False))
    recorder = recorder_for(recording, min_free_gb=2 * shutil.disk_usage(recording.folder).total / 1e9)
    recorder.keep(*outcome("reject"))
    assert (kept(recording), recorder.summary().not_kept) == ([2], 1)
    assert "min_free_gb" in recorder.problem


def test_a_write_that_fails_is_counted_and_leaves_nothing_behind(recording, outcome):
    recorder = recorder_for(recording)
    (recording.folder / "frames").write_text("in the way")
    recorder.keep(*outcome("reject"))
    assert (recorder.summary().not_kept, list(recording.frames())) == (1, [])
    (recording.folder / "frames").unlink()
    recorder.keep(*outcome("reject"))
    assert (kept(recording), recorder.problem) == ([2], None)


@pytest.mark.parametrize("is_running", [True, False])
def test_frames_that_a_lost_index_leaves_behind_stay_within_the_quota(recording, outcome, is_running):
    journal = {}
    recorder = recorder_for(recording, journal.get, quota_gb=TEN_FRAMES_GB)
    for number in range(10):
        result, exposure = outcome("reject", model="first" if number < 6 else "second")
        journal |= {result.seq: result} if number >= 6 else {}
        recorder.keep(result, exposure)
    (recording.folder / "recording.db").unlink()
    if not is_running:
        recording = Recording(recording.folder, writable=True)
        recorder = recorder_for(recording, journal.get, quota_gb=TEN_FRAMES_GB)
    assert recording.last_seq() == 10
    for _ in range(4):
        recorder.keep(*outcome("reject", model="second"))
    assert [int(path.stem) for path in find_images(recording.folder)] == list(range(5, 15))
    assert [frame.result.seq for frame in recording.frames()] == list(range(7, 15)), "those with a result"
    assert (recorder.summary().frames, recording.get(7).model.name) == (10, "second.tw")
    assert [path.name for path in (recording.folder / "models").iterdir()] == ["second.tw"]


def test_a_stalled_disk_never_holds_up_the_caller(recording, outcome):
    recorder = recorder_for(recording)
    with recorder._writing:
        for _ in range(150):
            recorder.offer(finished(*outcome("reject")))
        not_kept = recorder.summary().not_kept
    assert 0 < not_kept < 150
