"""Builds the test producer, and steers its camera. tests/producer/camera.h lists the controls."""

import itertools
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np

from rig.description import STANDARD_FEATURES, Register, describe
from rig.wire_formats import to_wire

SOURCES = Path(__file__).parents[1] / "producer"

# In the order of `Registers` in camera.h.
FEATURES = STANDARD_FEATURES | {
    "AcquisitionFrameRate": range(1, 1001),
    "ExposureTime": range(10, 100001),
    "ReverseX": "Boolean",
    "TLParamsLocked": range(2),
    "TimestampLatch": "Command",
    "TimestampLatchValue": range(2**32),
    "VendorCommand": "Command",
}


def compile_library(name, folder):
    """One of the sources in tests/producer, as a shared library."""
    library = folder / f"{name}.so"
    flags = ["-std=c++17", "-O1", "-Wall", "-Werror", "-shared", "-fPIC", "-pthread"]
    subprocess.run(["g++", *flags, SOURCES / f"{name}.cpp", "-o", library], check=True)
    return library


DESCRIPTION = describe(
    {name: Register(4 * index, kind) for index, (name, kind) in enumerate(FEATURES.items())}, "LittleEndian"
)


def is_picture_of(frame, scene):
    """Whether a frame is the scene, but for the camera's noise."""
    difference = np.abs(frame.astype(int) - scene)
    return frame.shape == scene.shape and difference.max() <= 1 and difference.mean() < 0.2


class SimulatedCamera:
    def __init__(self, library, folder):
        folder.mkdir()
        self.folder = folder
        self.producer = Path(shutil.copy(library, folder / "test.cti"))
        self._serial_numbers = itertools.count()
        os.mkfifo(folder / "wire")
        self.set("camera.xml", DESCRIPTION)
        self.plug_in()

    def prepare(self, pixels, pixel_format="Mono8", padding=0):
        """Store a picture for `show`, and size the sensor to it from the next boot on.

        It is put in view if the one that was there no longer fits, since the station takes test frames.
        """
        self.set("sensor", f"{pixels.shape[1]} {pixels.shape[0]} {padding}")
        scene = self.folder / f"scene-{next(self._serial_numbers)}"
        np.pad(to_wire(pixels, pixel_format), ((0, 0), (0, padding)), constant_values=255).tofile(scene)
        if not self.is_set("scene") or (self.folder / "scene").stat().st_size != scene.stat().st_size:
            self.show(scene)
        return scene

    def show(self, scene):
        """Put a prepared picture in front of the lens."""
        (self.folder / "next").symlink_to(scene)
        (self.folder / "next").replace(self.folder / "scene")

    def set(self, control, value=""):
        (self.folder / "next-control").write_text(str(value))
        (self.folder / "next-control").replace(self.folder / control)

    def clear(self, control):
        (self.folder / control).unlink(missing_ok=True)

    def is_set(self, control):
        return (self.folder / control).exists()

    def remove_clock(self):
        """From the next boot on, it has neither time stamps nor a latch."""
        self.set("no_stamps")
        self.set("camera.xml", DESCRIPTION.replace("TimestampLatch", "Spare"))

    def plug_in(self):
        """Boot with default settings. On a running camera this is a power cycle."""
        self.set("power", next(self._serial_numbers))

    def unplug(self):
        self.clear("power")

    def pulse(self):
        self._signal(b"p")

    def stray_frame(self):
        self._signal(b"s")

    def _signal(self, byte):
        wire = os.open(self.folder / "wire", os.O_RDWR)
        os.write(wire, byte)
        os.close(wire)

    @property
    def exposure_time(self):
        """What ExposureTime was when acquisition last started."""
        return int((self.folder / "started").read_text().split()[0])
