"""A GenICam camera, through harvesters and the GenTL producer. Only the camera process loads this."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from genicam import genapi, gentl
from harvesters.core import Harvester
from harvesters.util.pfnc import dict_by_ints

from tilewatch.cameras.features import configure, find, set_trigger_source
from tilewatch.cameras.formats import FORMATS
from tilewatch.cameras.settings import CameraSettings
from tilewatch.cameras.source import Delivery
from tilewatch.errors import CameraError
from tilewatch.records import Problem, Reason
from tilewatch.records.camera import TriggerMode

_DISCOVERY_MS = 400
_PAYLOADS = gentl.PAYLOADTYPE_INFO_IDS
_IMAGE_PAYLOADS = (_PAYLOADS.PAYLOAD_TYPE_IMAGE, _PAYLOADS.PAYLOAD_TYPE_CHUNK_DATA)
# The command that latches a camera's clock and the value that it sets: in SFNC 2, and in older GigE cameras.
_LATCHES = (("TimestampLatch", "TimestampLatchValue"), ("GevTimestampControlLatch", "GevTimestampValue"))
_INCOMPLETE = Problem(
    Reason.INCOMPLETE_FRAME, "Part of the frame was lost. Check the cable and its bandwidth."
)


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
    """A Source with its Controls. It streams from the first `restart` on."""

    def __init__(self, producer: Producer, settings: CameraSettings, progress: Callable[[], None]) -> None:
        self._acquirer, self.name = producer.open(settings.serial, progress)
        progress()
        self._nodes = self._acquirer.remote_device.node_map
        self._held: Any = None
        try:
            configure(self._nodes, settings, progress)
            self._format_name = settings.pixel_format or self._nodes.PixelFormat.value
            if self._format_name not in FORMATS:
                usable = ", ".join(name for name in self._nodes.PixelFormat.symbolics if name in FORMATS)
                raise CameraError(
                    f"The camera sends {self._format_name}. Set `pixel_format` to one of {usable}."
                )
            if settings.mode is TriggerMode.SOFTWARE:
                # One frame is asked for at a time, so a third buffer would never be filled.
                self._acquirer.num_buffers = max(2, self._acquirer.min_num_buffers)
            source = None if settings.mode is TriggerMode.FREE else self._nodes.TriggerSource
            self._line = source.value if source and settings.mode is TriggerMode.HARDWARE else None
            self.has_software_trigger = bool(source and "Software" in source.symbolics)
            latches = ((find(self._nodes, command), find(self._nodes, value)) for command, value in _LATCHES)
            self._latch: Any = next(filter(all, latches), None)
            self.has_latch = self._latch is not None
        except BaseException:
            self.close()
            raise

    def restart(self, by_software: bool) -> None:
        self._held = None
        self._acquirer.stop()
        if self._line:
            set_trigger_source(self._nodes, "Software" if by_software else self._line)
        self._acquirer.start()
        # try_fetch() times out by the wall clock, can return None without having looked, and hides the id
        # of an incomplete frame. So we wait on the event that it waits on; harvesters is pinned for this.
        self._new_buffer = next(iter(self._acquirer._new_buffer_event_monitor_dict.values()))

    def latch(self) -> None:
        self._latch[0].execute()

    def latched_ticks(self) -> int:
        return int(self._latch[1].get_value(False, True))

    @contextmanager
    def dimmed(self) -> Iterator[None]:
        node = find(self._nodes, "ExposureTime") or find(self._nodes, "ExposureTimeAbs")
        if not (node and genapi.is_writable(node)):
            yield
            return
        usual, node.value = node.value, node.min
        try:
            yield
        finally:
            node.value = usual

    def trigger(self) -> None:
        self._nodes.TriggerSoftware.execute()

    def fetch(self, timeout_s: float) -> Delivery | None:
        if self._held is not None:
            self._held.parent.queue_buffer(self._held)
            self._held = None
        try:
            self._new_buffer.update_event_data(math.ceil(timeout_s * 1000))
        except gentl.TimeoutException:
            return None
        self._held = self._new_buffer.buffer
        frame_id, ticks = _info(self._held, "frame_id"), _info(self._held, "timestamp")
        return self._describe(self._held, partial(Delivery, self.name, frame_id, ticks))

    def _describe(self, buffer: Any, delivery: Callable[..., Delivery]) -> Delivery:
        if not buffer.is_complete():
            return delivery(_INCOMPLETE)
        name = dict_by_ints.get(_info(buffer, "pixel_format")) or self._nodes.PixelFormat.value
        if name != self._format_name or buffer.payload_type not in _IMAGE_PAYLOADS:
            detail = f"The camera sent {name}, not a plain {self._format_name} image. Check `pixel_format`."
            return delivery(Problem(Reason.FRAME_MISMATCH, detail))
        layout = FORMATS[name]
        width = _info(buffer, "width") or self._nodes.Width.value
        height = _info(buffer, "height") or self._nodes.Height.value
        row_bytes, spare_bits = divmod(width * layout.wire_bits, 8)
        if spare_bits:
            return delivery(Problem(Reason.FRAME_MISMATCH, f"{name} needs an even Width, not {width}."))
        stride = row_bytes + (_info(buffer, "padding_x") or 0)
        offset = _info(buffer, "image_offset") or 0
        if offset + stride * (height - 1) + row_bytes > (_info(buffer, "size_filled") or buffer.size):
            return delivery(_INCOMPLETE)
        rows = np.ndarray((height, row_bytes), np.uint8, buffer.raw_buffer, offset, (stride, 1))
        return delivery(shape=layout.shape(height, width), copy_to=partial(layout.convert, rows))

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
