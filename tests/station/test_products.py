"""Changing product, and replacing a model."""

import hashlib
import shutil

import pytest

from rig.plant import OK
from tilewatch.records import Reason
from tilewatch.vision.model_file import pack_model, read_model


@pytest.fixture
def models(station, small_model, tmp_path):
    """The station has the products a and b, each with its model file and exposure time."""
    a, b = tmp_path / "a.tw", tmp_path / "b.tw"
    shutil.copy(small_model, a)
    b.write_bytes(pack_model(read_model(small_model).with_spec(name="other")))
    products = {"a": {"model": a}, "b": {"model": b, "features": {"ExposureTime": 2000}}}
    station.configure(model=None, products=products, camera={"features": {"ExposureTime": 800}})
    return a, b


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_a_change_falls_between_two_parts_and_survives_a_restart(start, station, plant, camera, models):
    start()
    camera.set("transfer_ms", 500)
    before = plant.trigger("before")
    assert plant.command("change_product", product="b")["ok"]
    assert camera.exposure_time == 2000
    results = [plant.result(before()), plant.result(plant.ask("after"))]
    assert [(r["verdict"], r["product"], r["model"]["hash"]) for r in results] == [
        ("ok", "a", sha256(models[0])),
        ("ok", "b", sha256(models[1])),
    ]
    station.kill()
    assert start()["model"]["name"] == "other"
    assert plant.command("change_product", product="a")["ok"]
    assert camera.exposure_time == 800


@pytest.mark.parametrize(("product", "cause"), [("b", "b.tw"), ("unlisted", "one of: a, b")])
def test_after_a_failed_change_nothing_passes(start, station, plant, models, product, cause):
    models[1].write_bytes(models[1].read_bytes()[:-5000])
    start()
    reply = plant.command("change_product", product=product)
    assert not reply["ok"]
    assert cause in reply["error"]
    assert plant.ask()["reason"] == Reason.NO_MODEL

    station.kill()
    station.start()
    assert plant.status(state="fault", product=product)["model"] is None
    assert plant.ask()["reason"] == Reason.NO_MODEL
    assert plant.command("change_product", product="a")["ok"]
    assert plant.ask()["code"] == OK


def test_a_model_that_does_not_fit_the_cameras_frames_is_a_fault(start, station, plant, models):
    a, b = models
    start()
    model = read_model(a)
    narrow = model.spec.preprocessing.model_copy(update={"width_range": (640, 640)})
    a.write_bytes(pack_model(model.with_spec(preprocessing=narrow)))
    station.reload()
    assert "The frame is 1024×768 pixels and the model takes 640" in plant.status(state="fault")["cause"]
    assert plant.ask()["reason"] == Reason.FRAME_MISMATCH
    assert plant.command("change_product", product="b")["ok"]
    assert "the model takes 640" in plant.command("change_product", product="a")["error"]
    shutil.copy(b, a)
    station.reload()
    plant.status(state="ready")
    assert plant.ask()["code"] == OK


def test_reload_picks_up_a_replaced_model_and_a_corrupt_one_passes_nothing(start, station, plant, models):
    a, b = models
    start()
    shutil.copy(b, a)
    station.reload()
    plant.status(lambda status: status["model"]["name"] == "other")
    assert plant.result(plant.ask())["model"]["hash"] == sha256(b)

    a.write_bytes(b"not a model")
    station.reload()
    plant.status(state="fault")
    assert plant.ask()["reason"] == Reason.NO_MODEL
    shutil.copy(b, a)
    plant.status(state="ready")
    assert plant.ask()["code"] == OK
