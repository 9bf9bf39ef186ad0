"""A GenICam camera, through harvesters and the GenTL producer. Only the camera process loads this."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
from genicam import genapi, gentl

from tilewatch.cameras.acquirer import FORMAT_NAMES, create_acquirer, stream_node_map
from tilewatch.cameras.discovery import fact, said
from tilewatch.cameras.features import configure, set_trigger_source, switch_trigger_source
from tilewatch.cameras.formats import FORMATS, standard_name
from tilewatch.cameras.gige import GigePath
from tilewatch.cameras.imaging import read_imaging
from tilewatch.cameras.nodes import await_command, choices, find, set_feature, writable
from tilewatch.cameras.settings import CameraSettings
from tilewatch.cameras.source import Delivery
from tilewatch.errors import CameraError
from tilewatch.records import Problem, Reason
from tilewatch.records.camera import Link, TriggerMode

_PAYLOADS = gentl.PAYLOADTYPE_INFO_IDS
_IMAGE_PAYLOADS = (_PAYLOADS.PAYLOAD_TYPE_IMAGE, _PAYLOADS.PAYLOAD_TYPE_CHUNK_DATA)
# The command that latches a camera's clock and the value that it sets: in SFNC 2, and in older GigE cameras.
_LATCHES = (("TimestampLatch", "TimestampLatchValue"), ("GevTimestampControlLatch", "GevTimestampValue"))
_PACKET_SIZE = "GevSCPSPacketSize"
# With this, Vimba's producer negotiates the packet size in its own way.
_ADJUST_PACKET_SIZE = "GVSPAdjustPacketSize"
_SILENCES = (gentl.IoException, gentl.TimeoutException, genapi.TimeoutException)
_INCOMPLETE = Problem(
    Reason.INCOMPLETE_FRAME, "Part of the frame was lost. Check the cable and its bandwidth."
)


def explain(error: Exception) -> str:
    """The cause and remedy of an error from GenApi, GenTL or harvesters."""
    if isinstance(error, _SILENCES):
        return f"The camera stopped answering ({said(error)}). Check its power and cable."
    if isinstance(error, gentl.AccessDeniedException):
        return f"The camera has rebooted, or another program has taken it ({said(error)}). Check its power."
    return f"The camera's producer reports: {said(error)}. See the producer's manual, or update it."


class GenTLSource:
    """A Source with its Controls, on an open device. It calls `progress` before each slow step."""

    def __init__(self, device: Any, name: str, progress: Callable[[], None]) -> None:
        self.name, self._device, self._progress = name, device, progress
        self._acquirer: Any = None
        self._held: Any = None

    def set_up(self, settings: CameraSettings) -> None:
        """It streams from the first `restart` on."""
        self._progress()
        self._acquirer = create_acquirer(self._device)
        self._nodes = nodes = self._acquirer.remote_device.node_map
        self._progress()
        configure(nodes, settings, self._progress)
        self._set_up_stream(settings)
        self._format_name = settings.pixel_format or standard_name(nodes.PixelFormat.value)
        if self._format_name not in FORMATS:
            usable = ", ".join(name for name in nodes.PixelFormat.symbolics if standard_name(name) in FORMATS)
            raise CameraError(f"The camera sends {self._format_name}. Set `pixel_format` to one of {usable}.")
        self.imaging = read_imaging(nodes)
        self._line = nodes.TriggerSource.value if settings.mode is TriggerMode.HARDWARE else None
        self.has_software_trigger = "Software" in choices(nodes, "TriggerSource")
        latches = ((find(nodes, command), find(nodes, value)) for command, value in _LATCHES)
        self._latch: Any = next(filter(all, latches), None)
        self.has_latch = self._latch is not None

    def _set_up_stream(self, settings: CameraSettings) -> None:
        stream_nodes = stream_node_map(self._acquirer)
        if not any(_PACKET_SIZE in group for group in settings.features):
            if writable(stream_nodes, _ADJUST_PACKET_SIZE):
                set_feature(stream_nodes, _ADJUST_PACKET_SIZE, "", "stream")
                await_command(stream_nodes, _ADJUST_PACKET_SIZE)
            elif path := self._gige_path():
                path.negotiate()
        for group in settings.stream_features:
            for name, text in group.items():
                self._progress()
                set_feature(stream_nodes, name, text, "stream")
        if settings.mode is TriggerMode.SOFTWARE:
            # One frame is asked for at a time, so a third buffer would never be filled.
            self._acquirer.num_buffers = max(2, self._acquirer.min_num_buffers)

    def _gige_path(self) -> GigePath | None:
        size = writable(self._nodes, _PACKET_SIZE) if self._device.tl_type == "GEV" else None
        try:
            return GigePath(self._device.remote_port, size, self._progress) if size else None
        except OSError:  # The kernel has no route to a camera on a frame grabber's own port.
            return None

    def measure_link(self) -> Link | None:
        """Call before streaming. None unless it is a GigE camera."""
        if not (path := self._gige_path()):
            return None
        # A producer may set a packet size of its own as the stream starts.
        self._acquirer.start()
        self._acquirer.stop()
        return path.measure(self._nodes.PayloadSize.value)

    def restart(self, by_software: bool) -> None:
        self._held = None
        self._progress()
        self._acquirer.stop()
        if self._line:
            set_trigger_source(self._nodes, "Software" if by_software else self._line)
        self._progress()
        self._acquirer.start()
        # try_fetch() times out by the wall clock, can return None without having looked, and hides the id
        # of an incomplete frame. So we wait on the event that it waits on; harvesters is pinned for this.
        self._new_buffer = next(iter(self._acquirer._new_buffer_event_monitor_dict.values()))

    def switch_trigger(self, by_software: bool) -> bool:
        return switch_trigger_source(self._nodes, "Software" if by_software else self._line or "")

    def latch(self) -> None:
        self._latch[0].execute()

    def latched_ticks(self) -> int:
        return int(self._latch[1].get_value(False, True))

    @contextmanager
    def dimmed(self) -> Iterator[None]:
        if not (node := writable(self._nodes, "ExposureTime")):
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
        frame_id, ticks = fact(self._held, "frame_id"), fact(self._held, "timestamp")
        return self._describe(self._held, partial(Delivery, self.name, frame_id, ticks))

    def _describe(self, buffer: Any, delivery: Callable[..., Delivery]) -> Delivery:
        if not buffer.is_complete():
            return delivery(_INCOMPLETE)
        name = standard_name(FORMAT_NAMES.get(fact(buffer, "pixel_format")) or self._nodes.PixelFormat.value)
        if name != self._format_name or buffer.payload_type not in _IMAGE_PAYLOADS:
            detail = f"The camera sent {name}, not a plain {self._format_name} image. Check `pixel_format`."
            return delivery(Problem(Reason.FRAME_MISMATCH, detail))
        layout = FORMATS[name]
        width = fact(buffer, "width") or self._nodes.Width.value
        height = fact(buffer, "height") or self._nodes.Height.value
        row_bytes, spare_bits = divmod(width * layout.wire_bits, 8)
        if spare_bits:
            step = 8 // math.gcd(layout.wire_bits, 8)
            detail = f"{name} needs a Width that is a multiple of {step}, not {width}."
            return delivery(Problem(Reason.FRAME_MISMATCH, detail))
        stride = row_bytes + (fact(buffer, "padding_x") or 0)
        offset = fact(buffer, "image_offset") or 0
        if offset + stride * (height - 1) + row_bytes > (fact(buffer, "size_filled") or buffer.size):
            return delivery(_INCOMPLETE)
        rows = np.ndarray((height, row_bytes), np.uint8, buffer.raw_buffer, offset, (stride, 1))
        return delivery(shape=layout.shape(height, width), copy_to=partial(layout.convert, rows))

    def probe(self) -> None:
        # is_acquiring() stays true after an unplug. Only a read that bypasses the cache reaches the camera.
        self._nodes.Width.get_value(False, True)

    def close(self) -> None:
        # Letting go spares a GigE camera its heartbeat timeout. After an unplug it raises, which is no loss.
        with suppress(Exception):
            if self._acquirer:
                self._acquirer.destroy()
            else:
                self._device.close()
