"""The faults of the campaign. Each strikes, lasts a while, and is mended."""

import shutil
import socket
import time
from contextlib import ExitStack, closing, suppress

from line_bench import Connection, Station, flip_bit_in, framed, wait_for, zero_page_with
from tilewatch.vision.model_file import pack_model, read_model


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
    OF_DAEMON = ("kill_daemon", "damage_journal", "restore_backup")
    OF_MODBUS = ("cut_plc_cable", "flood_modbus")

    def __init__(self, line, model, random):
        self._camera, self._broker, self._station = line.camera, line.broker, line.station
        self._plant, self._model, self._random = line.plant, model, random
        self._folder, self._journal = line.folder, line.station.state_dir / "journal.db"
        self._protocol = line.protocol
        to_plc = ("cut_plc_cable",) if line.protocol == "modbus" else ("kill_broker", "freeze_broker")
        self.of_connection = (*self.OF_DAEMON, *to_plc)
        """Those under which a trigger may go unanswered."""
        self.last_trigger = None
        self.archive = {}
        """The journal's records, as they were before each fault that could destroy some."""

    def kill_daemon(self):
        self._station.kill()
        self._start_daemon()

    def damage_journal(self):
        self._station.kill()
        # Reading it also writes its log back.
        last = self._archive()[-1]
        self._random.choice([flip_bit_in, zero_page_with])(self._journal, f'"seq": {last["seq"]},'.encode())
        self._start_daemon()

    def restore_backup(self):
        backup = shutil.copytree(
            self._station.state_dir,
            self._folder / "backup",
            ignore=shutil.ignore_patterns("frames", "models", "recording.db*"),
        )
        self._last(0.5)
        self._station.kill()
        self._archive()
        shutil.rmtree(self._station.state_dir)
        backup.rename(self._station.state_dir)
        self._start_daemon()

    def delete_journal(self):
        def delete():
            self._journal.unlink()
            wait_for(self._journal.exists)

        # Read afterwards, or the records of the last moment would be missed.
        self._archive(delete)

    def start_namesake(self):
        """It plays no part of ours, so any verdict from it would be under the wrong seq."""
        (folder := self._folder / "namesake").mkdir(exist_ok=True)
        namesake = Station(folder, self._model, self._camera, self._broker)
        namesake.log.unlink(missing_ok=True)
        namesake.start(camera={"producer": "none.cti"})
        try:
            wait_for(lambda: "Another station has this name" in namesake.log.read_text())
        finally:
            namesake.kill()

    def repeat_trigger(self):
        """Always over MQTT. A Modbus station must take no trigger from there."""
        trigger = self.last_trigger
        self._last(0.1)
        self._plant.publish("trigger", trigger)

    def flood_page(self):
        with ExitStack() as connections:
            for _ in range(200):
                connections.enter_context(
                    socket.create_connection(("127.0.0.1", self._station.settings["web"]["port"]))
                )
            self._last(0.5)

    def cut_plc_cable(self):
        self._plant.cut_cable()

    def flood_modbus(self):
        """Clients that are silent, stop halfway, speak HTTP, or ask and never listen."""
        read = framed(bytes.fromhex("03 0000 006d"))
        with ExitStack() as connections:
            for _ in range(200):
                client = connections.enter_context(closing(Connection(self._plant.port)))
                with suppress(ConnectionError):
                    client.socket.sendall(
                        self._random.choice([b"", read[:5], b"GET / HTTP/1.1\n", read * 500])
                    )
            self._last(1.5)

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

    def stray_on_slow_cable(self):
        self._camera.set("slow_once_ms", 60)
        self._camera.stray_frame()

    def late_frame(self):
        """It misses its window, and survives any restart of the stream."""
        self._camera.set("outlast")
        self._once("slow_once_ms", self._random.randint(90, 600))

    def freeze_camera(self):
        self._while(self._random.choice(["frozen", "half_frozen"]), 1.5)

    def fall_behind(self):
        self._while("behind", 2.5)

    def stall_stream(self):
        self._while("stall", 2.5)

    def skip_ids(self):
        self._while("skip_ids", 1.5)

    def step_camera_clock(self):
        self._camera.set("clock_step_ms", self._random.randint(-5000, 5000))

    def misfit_model(self):
        sound, model = self._model.read_bytes(), read_model(self._model)
        narrow = model.spec.preprocessing.model_copy(update={"width_range": (64, 64)})
        self._model.write_bytes(pack_model(model.with_spec(preprocessing=narrow)))
        self._station.reload()
        self._plant.status(state="fault")
        self._model.write_bytes(sound)
        self._station.reload()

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

    def _once(self, fault, value=""):
        self._camera.set(fault, value)
        wait_for(lambda: not self._camera.is_set(fault))

    def _while(self, fault, at_most_s):
        self._camera.set(fault)
        self._last(at_most_s)
        self._camera.clear(fault)

    def _archive(self, *meanwhile):
        records = self._station.journal(*meanwhile)
        self.archive |= {record["seq"]: record for record in records}
        return records

    def _start_daemon(self):
        """It comes back with either kind of trigger."""
        self._station.start(camera={"trigger": self._random.choice([self._protocol, "hardware"])})


def kinds_for(protocol):
    kinds = [name for name, member in vars(Faults).items() if callable(member) and name[0] != "_"]
    return [kind for kind in kinds if protocol == "modbus" or kind not in Faults.OF_MODBUS]
