"""A production line on loopback, for tests and benchmarks: camera, broker, PLC, MES and station."""

import shutil
import socket
import time

PATIENCE_S = 30
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def wait_for(condition, timeout_s=PATIENCE_S):
    """Poll until `condition()` gives something true, and return that."""
    give_up_at = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > give_up_at:
            raise TimeoutError(f"Waited {timeout_s} s for {condition.__qualname__}")
        time.sleep(0.01)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
