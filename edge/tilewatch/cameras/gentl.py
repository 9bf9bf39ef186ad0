"""A GenICam camera, through harvesters and the GenTL producer. Only the camera process loads this."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from genicam import gentl
from harvesters.core import Harvester
from harvesters.util.pfnc import dict_by_ints

from tilewatch.cameras.events import CameraError
from tilewatch.cameras.features import configure
from tilewatch.cameras.formats import FORMATS
from tilewatch.cameras.frame_ids import frames_lost
from tilewatch.cameras.settings import CameraSettings
from tilewatch.cameras.source import Delivery
from tilewatch.records import Reason

_DISCOVERY_MS = 400
_PAYLOADS = gentl.PAYLOADTYPE_INFO_IDS
_IMAGE_PAYLOADS = (_PAYLOADS.PAYLOAD_TYPE_IMAGE, _PAYLOADS.PAYLOAD_TYPE_CHUNK_DATA)


class CameraAbsent(CameraError):
    """The producer works, but does not see the camera."""


class Producer:
    def __init__(self, path: Path) -> None:
        quiet = logging.Logger("harvesters")
        quiet.addHandler(logging.NullHandler())
        self._path = path
        self._harvester = Harvester(logger=quiet)
        self._harvester.timeout_for_update = _DISCOVERY_MS
        try:
            # Unchecked, a wrong path would look like a producer that sees no camera.
            self._harvester.add_file(str(path.absolute()), check_existence=True, check_validity=True)
        except OSError as error:
            raise CameraError(
                f"Cannot load the GenTL producer {path}: {str(error) or 'no such file'}. "
                "Give the path of the .cti file that the camera vendor's SDK installs."
            ) from None

    def cameras(self) -> list[dict[str, str]]:
        """Look for cameras. This closes any that is open."""
        self._harvester.update()
        keys = {"serial": "serial_number", "vendor": "vendor", "model": "model", "transport": "tl_type"}
        found = [info.property_dict for info in self._harvester.device_info_list]
        return [{name: str(info[key] or "") for name, key in keys.items()} for info in found]

    def open(self, serial: str | None, progress: Callable[[], None]) -> tuple[Any, str]:
        """The harvesters acquirer of a camera, and the camera's id."""
        serials = [camera["serial"] for camera in self.cameras()]
        progress()
        seen = ", ".join(serials)
        if not serials:
            raise CameraAbsent(f"{self._path.name} sees no camera. Check the camera's power and cable.")
        if serial is None and len(serials) > 1:
            raise CameraError(
                f"{self._path.name} sees several cameras. Set `camera.serial` to one of {seen}."
            )
        if serial is not None and serial not in serials:
            raise CameraAbsent(
                f"{self._path.name} sees no camera {serial}, only {seen}. "
                "Check `camera.serial`, and the camera's power and cable."
            )
        index = 0 if serial is None else serials.index(serial)
        try:
            return self._harvester.create(index), serials[index] or self._harvester.device_info_list[
                index
            ].id_
        except gentl.GenericException as error:
            raise CameraError(
                f"Cannot open camera {serials[index]}: {error}. Close any viewer or station that is using it."
            ) from None


class GenTLSource:
    def __init__(self, producer: Producer, settings: CameraSettings, progress: Callable[[], None]) -> None:
        self._acquirer, self.name = producer.open(settings.serial, progress)
        progress()
        self._nodes = self._acquirer.remote_device.node_map
        self._held: Any = None
        self._last_id: int | None = None
        try:
            configure(self._nodes, settings, progress)
            self._format_name = settings.pixel_format or self._nodes.PixelFormat.value
            if self._format_name not in FORMATS:
                usable = ", ".join(name for name in self._nodes.PixelFormat.symbolics if name in FORMATS)
                raise CameraError(
                    f"The camera sends {self._format_name}. Set `pixel_format` to one of {usable}."
                )
            if settings.trigger == "mqtt":
                # One frame is asked for at a time, so a third buffer would never be filled.
                self._acquirer.num_buffers = max(2, self._acquirer.min_num_buffers)
            self._acquirer.start()
        except BaseException:
            self.close()
            raise
        # try_fetch() times out by the wall clock, can return None without having looked, and hides the id
        # of an incomplete frame. So we wait on the event that it waits on; harvesters is pinned for this.
        self._new_buffer = next(iter(self._acquirer._new_buffer_event_monitor_dict.values()))

    def trigger(self) -> None:
        self._nodes.TriggerSoftware.execute()

    def fetch(self, timeout_s: float) -> Delivery | None:
        if self._held is not None:
            self._held.parent.queue_buffer(self._held)
            self._held = None
        try:
            self._new_buffer.update_event_data(round(timeout_s * 1000))
        except gentl.TimeoutException:
            return None
        self._held = self._new_buffer.buffer
        previous, self._last_id = self._last_id, _info(self._held, "frame_id")
        return self._describe(self._held, partial(Delivery, self.name, frames_lost(previous, self._last_id)))

    def _describe(self, buffer: Any, delivery: Callable[..., Delivery]) -> Delivery:
        incomplete = (
            Reason.INCOMPLETE_FRAME,
            "Part of the frame was lost. Check the cable and its bandwidth.",
        )
        if not buffer.is_complete():
            return delivery(incomplete)
        name = dict_by_ints.get(_info(buffer, "pixel_format")) or self._nodes.PixelFormat.value
        if name != self._format_name or buffer.payload_type not in _IMAGE_PAYLOADS:
            detail = f"The camera sent {name}, not a plain {self._format_name} image. Check `pixel_format`."
            return delivery((Reason.FRAME_MISMATCH, detail))
        layout = FORMATS[name]
        width = _info(buffer, "width") or self._nodes.Width.value
        height = _info(buffer, "height") or self._nodes.Height.value
        row_bytes, spare_bits = divmod(width * layout.wire_bits, 8)
        if spare_bits:
            return delivery((Reason.FRAME_MISMATCH, f"{name} needs an even Width, not {width}."))
        stride = row_bytes + (_info(buffer, "padding_x") or 0)
        offset = _info(buffer, "image_offset") or 0
        if offset + stride * (height - 1) + row_bytes > (_info(buffer, "size_filled") or buffer.size):
            return delivery(incomplete)
        rows = np.ndarray((height, row_bytes), np.uint8, buffer.raw_buffer, offset, (stride, 1))
        return delivery(shape=layout.shape(height, width), copy_to=partial(layout.convert, rows))

    def flush(self) -> None:
        self._held = self._last_id = None
        self._acquirer.stop()
        self._acquirer.start()

    def probe(self) -> None:
        # is_acquiring() stays true after an unplug. Only a read that bypasses the cache reaches the camera.
        self._nodes.Width.get_value(False, True)

    def close(self) -> None:
        # Letting go spares a GigE camera its heartbeat timeout. After an unplug it raises, which is no loss.
        with suppress(Exception):
            self._acquirer.destroy()


def _info(buffer: Any, name: str) -> Any:
    """A fact about a buffer, or None where the producer does not give it."""
    try:
        return getattr(buffer, name)
    except gentl.GenericException:
        return None
