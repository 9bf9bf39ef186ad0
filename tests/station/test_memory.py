"""A lack of memory is called that, and no file is blamed."""

import resource
import shutil
import sys

import numpy as np
import psutil
import pytest

import program
from rig.plant import OK
from tilewatch.dataset.images import write_image

# The real program, with so many megabytes left when it reads an image.
SHORT_OF_MEMORY = """
import resource, sys, psutil
from tilewatch.cli import main
from tilewatch.tools import replay
spare, read_image = int(sys.argv.pop(1)) * 10**6, replay.read_image
def read_with_little(path):
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + spare, -1))
    return read_image(path)
replay.read_image = read_with_little
main()
"""


@pytest.mark.parametrize(("suffix", "spare_mb"), [(".bmp", 20), (".png", 20), (".tif", 180)])
def test_a_sound_image_that_does_not_fit_is_not_called_damaged(
    small_model, tmp_path, monkeypatch, suffix, spare_mb
):
    write_image(path := tmp_path / f"large{suffix}", np.zeros((8000, 8000, 3), np.uint8))
    monkeypatch.setattr(program, "TILEWATCH", [sys.executable, "-c", SHORT_OF_MEMORY, str(spare_mb)])
    said = program.tilewatch("replay", small_model, path, status=1)
    assert f"error: There is not enough memory to read {path}." in said
    assert "damaged" not in said


def test_a_model_that_does_not_fit_in_memory_is_loaded_once_it_does(
    start, station, plant, small_model, tmp_path
):
    start(model=(model := shutil.copy(small_model, tmp_path / "part.tw")))
    # A zip file may have anything in front of it.
    model.write_bytes(bytes(80 * 10**6) + small_model.read_bytes())
    limit = psutil.Process(station.process.pid).memory_info().vms + 40 * 10**6
    resource.prlimit(station.process.pid, resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))
    station.reload()
    assert "not enough memory to load" in plant.status(state="fault")["cause"]
    resource.prlimit(station.process.pid, resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
    plant.status(state="ready")
    assert plant.ask()["code"] == OK
