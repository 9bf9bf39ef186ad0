import pytest

from rig.camera import SimulatedCamera, compile_library


@pytest.fixture(scope="session")
def producer_library(tmp_path_factory):
    return compile_library("producer", tmp_path_factory.mktemp("producer"))


@pytest.fixture
def camera(producer_library, tmp_path):
    return SimulatedCamera(producer_library, tmp_path / "camera")
