"""A mosquitto of our own, on a free loopback port."""

import getpass
import os
import shutil
import signal
import socket
import subprocess

from rig import free_port, wait_for

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
OPEN_TO_ALL = "allow_anonymous true\nset_tcp_nodelay true"


class Broker:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.options = OPEN_TO_ALL
        self._process = None

    def start(self):
        """`options` follow the listener, so they may add TLS to it."""
        config = self.folder / f"mosquitto-{self.port}.conf"
        config.write_text(f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\n{self.options}\n")
        with config.with_suffix(".log").open("a") as log:
            self._process = subprocess.Popen([MOSQUITTO, "-c", config], stderr=log, stdout=log)
        wait_for(self._is_listening)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def restart(self, options):
        self.kill()
        self.options = options
        self.start()

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def _is_listening(self):
        assert self._process.poll() is None, f"mosquitto has ended: see its log in {self.folder}"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
