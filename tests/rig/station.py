"""`tilewatch run` in a process of its own, as systemd would start it."""

import json
import os
import resource
import signal
import sqlite3
import struct
import subprocess
import zlib
from contextlib import closing, suppress

import psutil
import yaml

from program import TILEWATCH
from rig import PATIENCE_S, free_port


class Station:
    def __init__(self, folder, model, camera, broker):
        self.file, self.state_dir, self.log = (
            folder / "station.yaml",
            folder / "state",
            folder / "station.log",
        )
        self.program, self.environment = TILEWATCH, {}
        self.process = None
        self.settings = {
            "station": "line1",
            "model": str(model),
            "camera": {"producer": str(camera.producer)},
            "mqtt": {"port": broker.port},
            "web": {"port": free_port()},
            "recording": {"min_free_gb": 0},
        }

    @property
    def url(self):
        return f"http://127.0.0.1:{self.settings['web']['port']}/"

    def configure(self, **sections):
        """Merge sections into the station file. None removes a key."""
        for name, section in sections.items():
            self.settings[name] = (
                self.settings.get(name, {}) | section if isinstance(section, dict) else section
            )
        self.file.write_text(
            yaml.safe_dump(json.loads(json.dumps(self.settings, default=str)), sort_keys=False)
        )
        return self.file

    def start(self, **sections):
        command = [*self.program, "run", self.configure(**sections)]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command, stderr=log, stdout=log, env=os.environ | self.environment
            )

    def stop(self):
        """Returns the exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE_S)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def processes(self):
        daemon = psutil.Process(self.process.pid)
        return [daemon, *daemon.children()]

    def kill_camera_process(self):
        for child in self.processes()[1:]:
            with suppress(psutil.NoSuchProcess):
                child.kill()

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    def fill_disk(self, is_full=True):
        """For the daemon alone, no file can be written past its first kilobyte."""
        limit = 1024 if is_full else resource.RLIM_INFINITY
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))

    def use_own_clock(self, clock_library):
        """Before `start`: give the station's processes a wall clock that `step_clock` moves."""
        clock = self.file.with_name("clock")
        clock.write_bytes(bytes(8))
        self.environment |= {"LD_PRELOAD": str(clock_library), "CLOCK_STEP_FILE": str(clock)}

    def step_clock(self, seconds):
        with self.file.with_name("clock").open("r+b") as clock:
            clock.write(struct.pack("q", seconds))

    def journal(self, meanwhile=lambda: None):
        """Every record that is whole. `meanwhile` is called once the file is open, and may delete it."""
        with closing(sqlite3.connect(self.state_dir / "journal.db")) as database:
            database.execute("SELECT max(seq) FROM results").fetchall()
            meanwhile()
            rows = database.execute("SELECT record, crc32 FROM results ORDER BY seq")
            return [json.loads(text) for text, crc32 in rows if zlib.crc32(text.encode()) == crc32]
