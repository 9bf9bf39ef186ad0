"""Two network namespaces and a cable between them. A GigE producer broadcasts, so it runs nowhere else."""

import ctypes
import os
import subprocess
from contextlib import contextmanager

HOST_ADDRESS, CAMERA_ADDRESS = "192.0.2.1", "192.0.2.2"
HOST_PORT, CAMERA_PORT = "host0", "cam0"

_CLONE_NEWNET = 0x40000000
_LIBC = ctypes.CDLL(None, use_errno=True)


def _call(function, *arguments):
    if function(*arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _current():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


def _new():
    _call(_LIBC.unshare, _CLONE_NEWNET)
    return _current()


def _ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Network:
    """Within `with`, this thread is on the station's side, with the threads and programs that it starts.

    The namespaces have no names, so they go with the last process that uses them.
    """

    def __enter__(self):
        self._home = _current()
        self._camera, self._host = _new(), _new()
        far_side = f"/proc/{os.getpid()}/fd/{self._camera}"
        _ip("link set lo up", f"link add {HOST_PORT} type veth peer name {CAMERA_PORT} netns {far_side}")
        _ip(f"address add {HOST_ADDRESS}/24 broadcast + dev {HOST_PORT}", f"link set {HOST_PORT} up")
        with self.camera_side():
            _ip(
                f"address add {CAMERA_ADDRESS}/24 broadcast + dev {CAMERA_PORT}", f"link set {CAMERA_PORT} up"
            )
        self.set_mtu(9000)
        return self

    def __exit__(self, *_):
        _call(_LIBC.setns, self._home, _CLONE_NEWNET)
        for namespace in (self._home, self._camera, self._host):
            os.close(namespace)

    @contextmanager
    def camera_side(self):
        _call(_LIBC.setns, self._camera, _CLONE_NEWNET)
        try:
            yield
        finally:
            _call(_LIBC.setns, self._host, _CLONE_NEWNET)

    def set_mtu(self, host, switch=None):
        """The camera's end of the cable stands for a switch on the way."""
        _ip(f"link set {HOST_PORT} mtu {host}")
        with self.camera_side():
            _ip(f"link set {CAMERA_PORT} mtu {switch or host}")

    def set_plugged(self, is_plugged):
        """Unplugged, the station's interface loses its carrier."""
        with self.camera_side():
            _ip(f"link set {CAMERA_PORT} {'up' if is_plugged else 'down'}")
