from types import SimpleNamespace

import pytest

from rig.broker import Broker
from rig.camera import SimulatedCamera, compile_library
from rig.plant import Plant
from rig.station import Station
from tilewatch import Inspector
from tilewatch.dataset.images import find_images, read_image

# Far beyond the defaults, so that a loaded machine cannot turn a verdict into `undecided`.
RELAXED = {"deadline_ms": 20_000, "exposure_start_ms": 10_000}


@pytest.fixture(scope="session")
def producer_library(tmp_path_factory):
    return compile_library("producer", tmp_path_factory.mktemp("producer"))


@pytest.fixture
def camera(producer_library, tmp_path):
    return SimulatedCamera(producer_library, tmp_path / "camera")


@pytest.fixture(scope="session")
def parts(small_set, small_model):
    """A good and a scratched part that the small model judges rightly. Other tests measure detection."""
    with Inspector.load(small_model) as inspector:

        def first(kind, verdict):
            images = map(read_image, find_images(small_set / "test" / kind))
            return next(image for image in images if inspector.inspect(image).verdict == verdict)

        return SimpleNamespace(good=first("good", "ok"), scratched=first("scratch", "reject"))


@pytest.fixture
def scenes(camera, parts):
    """The parts, ready for `camera.show`, with the good one in view."""
    scenes = SimpleNamespace(good=camera.prepare(parts.good), scratched=camera.prepare(parts.scratched))
    camera.show(scenes.good)
    return scenes


@pytest.fixture
def broker(tmp_path):
    broker = Broker(tmp_path)
    broker.start()
    yield broker
    broker.kill()


@pytest.fixture
def plant(broker):
    plant = Plant(broker.port)
    yield plant
    plant.close()


@pytest.fixture
def station(tmp_path, small_model, camera, scenes, broker):
    """Configured, but not yet started."""
    station = Station(tmp_path, small_model, camera, broker)
    station.configure(timing=RELAXED)
    yield station
    station.kill()
    log = station.log.read_text() if station.log.exists() else ""
    print(log)
    assert "Traceback" not in log


@pytest.fixture
def start(station, plant):
    """Starts the station with changes to its file, and waits until it is ready."""

    def start(**sections):
        station.start(**sections)
        return plant.status(state="ready")

    return start
