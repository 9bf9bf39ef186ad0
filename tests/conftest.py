"""Rendered parts and models that are really trained on them, shared by all tests."""

import pytest

from tilewatch.dataset.imaging import save_imaging
from tilewatch_training.datasets import training_samples
from tilewatch_training.recipe import Recipe
from tilewatch_training.simulator import Scene
from tilewatch_training.simulator.sets import inspection_set, write_set


def _train(data, name, steps):
    from tilewatch_training.pipeline import train_model

    model = data.parent / f"{name}.tw"
    train_model(training_samples(data), model, Recipe(steps=steps, um_per_px=14.9), data.parent / "cache")
    return model


@pytest.fixture(scope="session")
def small_set(tmp_path_factory):
    """Frames of 1024×768 in the MVTec layout, with a manifest and the test camera's settings."""
    folder = tmp_path_factory.mktemp("small") / "parts"
    write_set(folder, inspection_set(Scene(size=(1024, 768)), good=10, per_flaw=4, per_fault=1))
    save_imaging(folder, {"ExposureTime": "1000", "PixelFormat": "Mono8"})
    return folder


@pytest.fixture(scope="session")
def small_model(small_set):
    return _train(small_set, "small", steps=1000)


@pytest.fixture(scope="session")
def full_model(tmp_path_factory):
    """For the simulator's default part at 4096×3000."""
    folder = tmp_path_factory.mktemp("full") / "parts"
    write_set(folder, inspection_set(Scene(), train=24, good=0, per_flaw=0, per_fault=0), suffix=".bmp")
    return _train(folder, "full", steps=800)
