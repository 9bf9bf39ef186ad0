"""The network path from a GigE Vision camera, measured with the test packets that the standard provides."""

import bisect
import fcntl
import select
import socket
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tilewatch.cameras.nodes import REFUSALS
from tilewatch.records.camera import Link

# Bootstrap registers, which every GigE Vision camera has at these addresses whatever its description says.
_CAMERA_ADDRESS, _HOST_PORT, _PACKET_SIZE, _HOST_ADDRESS = 0x0024, 0x0D00, 0x0D04, 0x0D18
_FIRE_TEST_PACKET, _DO_NOT_FRAGMENT = 1 << 31, 1 << 30
_GVCP_PORT = 3956

_IP_MTU, _SIOCGIFADDR = 14, 0x8915
_IP_AND_UDP_BYTES = 28
_LEAST_BYTES, _STANDARD_BYTES, _WORD_BYTES = 576, 1500, 4
_TRIES, _TRY_S = 3, 0.02
_LOSS_PACKETS, _LOSS_WAIT_S, _LOSS_TEST_S = 1000, 0.1, 3.0


class GigePath:
    """Use it while the camera is not streaming. `size` is its GevSCPSPacketSize."""

    def __init__(self, port: Any, size: Any, progress: Callable[[], None]) -> None:
        self._port, self._size, self._progress = port, size, progress
        with socket.socket(type=socket.SOCK_DGRAM) as route:
            # This sends nothing. It has the kernel choose the interface.
            route.connect((socket.inet_ntoa(self._read(_CAMERA_ADDRESS).to_bytes(4)), _GVCP_PORT))
            self._host: str = route.getsockname()[0]
            self._mtu = route.getsockopt(socket.IPPROTO_IP, _IP_MTU)

    def negotiate(self) -> None:
        """Set the largest packet size that gets through. If none does, one that any Ethernet carries."""
        largest = None
        with suppress(*REFUSALS), self._listening() as listener:
            largest = self._largest(listener)
        self._size.value = largest or self._sizes(_STANDARD_BYTES)[-1]

    def measure(self, frame_bytes: int) -> Link:
        size, sent, lost = self._size.get_value(False, True), 0, 0
        with self._listening() as listener:
            largest, end_at = self._largest(listener), time.monotonic() + _LOSS_TEST_S
            while largest and sent < _LOSS_PACKETS and time.monotonic() < end_at:
                sent += 1
                lost += not self._arrives(listener, min(size, largest), _LOSS_WAIT_S)
        return Link(
            interface=_interface_of(self._host),
            mtu=self._mtu,
            packet_size=size,
            camera_limit=self._size.max,
            host_limit=self._sizes(self._mtu)[-1],
            path_limit=largest,
            packets_sent=sent,
            packets_lost=lost,
            frame_bytes=frame_bytes,
        )

    def _sizes(self, most: int) -> range:
        """Those that the camera takes and the interface carries."""
        least, step = self._size.min, self._size.inc
        step *= 1 if step % _WORD_BYTES == 0 else _WORD_BYTES
        least += max(0, _LEAST_BYTES - least) // step * step
        return range(least, max(least, min(most, self._mtu, self._size.max)) + 1, step)

    def _largest(self, listener: socket.socket) -> int | None:
        def is_too_large(size: int) -> bool:
            return not any(self._arrives(listener, size, _TRY_S) for _ in range(_TRIES))

        sizes = self._sizes(self._mtu)
        if not is_too_large(sizes[-1]):
            return sizes[-1]
        if is_too_large(sizes[0]):
            return None
        return sizes[bisect.bisect_left(sizes, True, 1, key=is_too_large) - 1]

    def _arrives(self, listener: socket.socket, size: int, patience_s: float) -> bool:
        self._progress()
        try:
            self._size.value = size
            self._write(_PACKET_SIZE, size | _FIRE_TEST_PACKET | _DO_NOT_FRAGMENT)
        except REFUSALS:
            return False
        has_arrived = False
        while select.select([listener], [], [], 0 if has_arrived else patience_s)[0]:
            has_arrived |= len(listener.recv(2**16)) + _IP_AND_UDP_BYTES == size
        return has_arrived

    @contextmanager
    def _listening(self) -> Iterator[socket.socket]:
        """Meanwhile the camera's stream channel points at a socket of ours, and not at the producer's."""
        address, port = self._read(_HOST_ADDRESS), self._read(_HOST_PORT)
        size = self._size.get_value(False, True)
        with socket.socket(type=socket.SOCK_DGRAM) as listener:
            listener.bind((self._host, 0))
            try:
                self._write(_HOST_ADDRESS, int.from_bytes(socket.inet_aton(self._host)))
                self._write(_HOST_PORT, listener.getsockname()[1])
                yield listener
            finally:
                self._write(_HOST_PORT, port)
                self._write(_HOST_ADDRESS, address)
                # Baumer's producer streams with the last size written that is within its own limit.
                self._size.value = size

    def _read(self, address: int) -> int:
        return int.from_bytes(self._port.read(address, 4)[1])

    def _write(self, address: int, value: int) -> None:
        self._port.write(address, value.to_bytes(4))


def _interface_of(address: str) -> str:
    with socket.socket(type=socket.SOCK_DGRAM) as asker:
        for _, name in socket.if_nameindex():
            with suppress(OSError):  # It has no address.
                answer = fcntl.ioctl(asker, _SIOCGIFADDR, struct.pack("40s", name.encode()))
                if answer[20:24] == socket.inet_aton(address):
                    return name
    return "INTERFACE"
