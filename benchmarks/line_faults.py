"""The faults of the campaign. Each strikes, lasts a while, and is mended."""

import time

from line_bench import wait_for


class Faults:
    """Every public method is a kind of fault."""

    OF_CAMERA = (
        "unplug",
        "power_cycle",
        "hang_producer",
        "crash_producer",
        "kill_camera_process",
        "wrap_counter",
    )
    OF_CONNECTION = ("kill_daemon", "kill_broker", "freeze_broker")

    def __init__(self, line, model, random):
        self._camera, self._broker, self._station = line.camera, line.broker, line.station
        self._plant, self._model, self._random = line.plant, model, random

    def kill_daemon(self):
        """It comes back with either kind of trigger."""
        self._station.kill()
        self._station.start(camera={"trigger": self._random.choice(["mqtt", "hardware"])})

    def kill_camera_process(self):
        self._station.kill_camera_process()

    def kill_broker(self):
        self._broker.kill()
        self._last(0.6)
        self._broker.start()
        wait_for(lambda: self._plant.is_listening)

    def freeze_broker(self):
        self._broker.freeze()
        self._last(2.5)
        self._broker.thaw()

    def unplug(self):
        self._random.choice([self._camera.set, self._camera.clear])("silent")
        self._camera.unplug()
        self._last(1.0)
        self._camera.plug_in()

    def power_cycle(self):
        self._camera.plug_in()

    def hang_producer(self):
        self._camera.set("hang")
        time.sleep(0.3)
        self._last(2.5)
        self._camera.clear("hang")

    def crash_producer(self):
        self._once("crash")

    def drop_frame(self):
        self._once("drop")

    def incomplete_frame(self):
        self._once("incomplete")

    def stray_frame(self):
        self._camera.stray_frame()

    def wrap_counter(self):
        self._camera.set("first_id", self._random.randint(65520, 65535))
        self._camera.plug_in()

    def corrupt_model(self):
        sound = self._model.read_bytes()
        self._model.write_bytes(sound[: self._random.randrange(len(sound))])
        self._station.reload()
        self._plant.status(state="fault")
        self._model.write_bytes(sound)

    def fill_disk(self):
        self._station.fill_disk()
        self._last(0.8)
        self._station.fill_disk(False)

    def step_clock(self):
        self._station.step_clock(self._random.randint(-(10**7), 10**7))

    def _last(self, at_most_s):
        time.sleep(self._random.uniform(0.05, at_most_s))

    def _once(self, fault):
        self._camera.set(fault)
        wait_for(lambda: not self._camera.is_set(fault))


KINDS = [name for name, member in vars(Faults).items() if callable(member) and name[0] != "_"]
