"""Finds and opens cameras through a GenTL producer.

harvesters' own search only logs a failure, ends at the first interface that has one, and needs a sound
description from every module. So this uses the GenTL binding beneath it.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from genicam import gentl

from tilewatch.errors import CameraError
from tilewatch.records.camera import CameraId, Survey

# GigE Vision gives a camera this long to answer a search.
_ANSWER_MS = 1000
_IN_USE = (gentl.AccessDeniedException, gentl.ResourceInUseException, gentl.BusyException)
_MOST_CHARACTERS = 300


class CameraAbsent(CameraError):
    """The producer works, but the camera cannot be had just now."""


def said(error: Exception) -> str:
    """A library's own words, on one line."""
    return " ".join(str(error).split())[:_MOST_CHARACTERS].rstrip(".") or type(error).__name__


def fact(module: Any, name: str) -> Any:
    """A fact about a GenTL module, or None where the producer does not give it."""
    try:
        return getattr(module, name)
    except gentl.GenericException:
        return None


class Producer:
    """It calls `progress` before each step that may be slow."""

    def __init__(self, path: Path, progress: Callable[[], None]) -> None:
        self._path, self._progress = path, progress
        self._opened = ExitStack()
        self._problems: list[str] = []

    def survey(self) -> Survey:
        cameras = dict.fromkeys(camera for camera, _ in self._search())
        return Survey(tuple(cameras), tuple(self._problems))

    def open(self, serial: str | None) -> tuple[Any, str]:
        """The open GenTL device and its name. With a serial, the search ends where the camera is found."""
        sightings: Iterable[tuple[CameraId, Any]] = self._search()
        if serial is None:
            sightings = list(sightings)
            if len(cameras := dict(sightings)) > 1:
                serials = ", ".join(camera.serial for camera in cameras)
                raise CameraError(
                    f"{self._path.name} sees several cameras. Set `camera.serial` to one of {serials}."
                )
        others, refusal = {}, None
        # A camera that two interfaces see may be within reach of only one.
        for camera, info in sightings:
            if serial not in (None, camera.serial):
                others[camera.serial] = camera
                continue
            self._progress()
            try:
                device = info.create_device()
                device.open(gentl.DEVICE_ACCESS_FLAGS_LIST.DEVICE_ACCESS_EXCLUSIVE)
            except gentl.GenericException as error:
                refusal = refusal or _refusal(camera, error)
            else:
                return device, camera.serial
        raise refusal or CameraAbsent(self._why_absent(serial, ", ".join(others)))

    def close(self) -> None:
        with suppress(gentl.GenericException):
            self._opened.close()

    def _search(self) -> Iterator[tuple[CameraId, Any]]:
        """This closes any camera that is open."""
        self._problems = []
        system = self._reload()
        for info in system.interface_info_list:
            self._progress()
            try:
                interface = self._keep_open(info.create_interface())
                interface.update_device_info_list(_ANSWER_MS)
                devices = interface.device_info_list
            except gentl.GenericException as error:
                self._problems.append(f"Interface {fact(info, 'id_')} failed: {said(error)}.")
            else:
                yield from ((_identify(device), device) for device in devices)

    def _reload(self) -> Any:
        """Some producers list their interfaces only as they start."""
        self._progress()
        self.close()
        if not self._path.is_file():
            raise CameraError(
                f"Cannot load the GenTL producer {self._path}: no such file. "
                "Give the path of the .cti file that the camera vendor's SDK installs."
            )
        try:
            with _hushed():
                library = self._keep_open(gentl.GenTLProducer.create_producer(), str(self._path.absolute()))
            system = self._keep_open(library.create_system())
            self._progress()
            system.update_interface_info_list(_ANSWER_MS)
        except gentl.GenericException as error:
            raise CameraError(
                f"Cannot load the GenTL producer {self._path}: {said(error)}. "
                "Check the installation of the vendor's SDK, and the environment that it needs."
            ) from None
        return system

    def _keep_open(self, module: Any, *arguments: str) -> Any:
        module.open(*arguments)
        self._opened.callback(module.close)
        return module

    def _why_absent(self, serial: str | None, others: str) -> str:
        seen = f"no camera {serial}, only {others}" if others else "no camera"
        if self._problems:
            advice = f"{' '.join(self._problems)} If the camera is there, see the producer's manual."
        else:
            advice = f"Check {'`camera.serial`, and ' if others else ''}the camera's power and cable."
        return f"{self._path.name} sees {seen}. {advice}"


@contextmanager
def _hushed() -> Iterator[None]:
    """The binding prints a line for each optional function that a producer lacks, at every search."""
    stderr = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def _identify(device: Any) -> CameraId:
    vendor, model, transport = (fact(device, name) or "" for name in ("vendor", "model", "tl_type"))
    return CameraId(fact(device, "serial_number") or fact(device, "id_") or "", vendor, model, transport)


def _refusal(camera: CameraId, error: Exception) -> CameraError:
    cause = f"Cannot open camera {camera.serial}: {said(error)}."
    if isinstance(error, _IN_USE):
        # A GigE camera stays locked for its heartbeat time after its host was killed.
        return CameraAbsent(f"{cause} Close any viewer or station that is using it.")
    return CameraError(f"{cause} Check the rights to the device, or for GigE the subnet.")
