from types import SimpleNamespace

import pytest

from rig.broker import Broker
from rig.camera import SimulatedCamera, compile_library
from rig.plant import OK, REJECT, Plant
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


@pytest.fixture(params=["clock", "no clock"])
def any_camera(camera, request):
    if request.param == "no clock":
        camera.remove_clock()
    return camera


@pytest.fixture(scope="session")
def parts(small_set, small_model):
    """A good and a scratched part that the small model judges rightly. Other tests measure detection."""
    with Inspector.load(small_model) as inspector:

        def clearest(kind, verdict, choose):
            """So that the camera's noise cannot tip it."""
            judged = [
                (inspector.inspect(image), image)
                for image in map(read_image, find_images(small_set / "test" / kind))
            ]
            return choose(
                (pair for pair in judged if pair[0].verdict == verdict), key=lambda pair: pair[0].score
            )[1]

        return SimpleNamespace(good=clearest("good", "ok", min), scratched=clearest("scratch", "reject", max))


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
def judges_rightly(plant, camera, scenes):
    def judges_rightly():
        camera.show(scenes.scratched)
        rejected = plant.ask()["code"]
        camera.show(scenes.good)
        return (rejected, plant.ask()["code"]) == (REJECT, OK)

    return judges_rightly


@pytest.fixture
def start(station, plant):
    """Starts the station with changes to its file, and waits until it is ready."""

    def start(**sections):
        station.start(**sections)
        return plant.status(state="ready")

    return start
