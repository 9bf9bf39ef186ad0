"""A small GigE Vision camera that plays chosen grey frames. This is its control channel, GVCP."""

import socket
import struct
import threading
import time
from contextlib import suppress

from gige import PRODUCER
from gige.network import CAMERA_ADDRESS
from gige.stream import MONO8, Exposure, StreamChannel
from rig.description import STANDARD_FEATURES, Register, describe

SERIAL = "GV0001"
LARGEST_PACKET = 9000

# The standard's bootstrap registers.
_DISCOVERY_BYTES, _FIRST_URL, _HEARTBEAT_MS, _TIMESTAMP_CONTROL, _TIMESTAMP = 0xF8, 0x200, 0x938, 0x944, 0x948
_PRIVILEGE, _HOST_PORT, _PACKET_SIZE, _HOST_ADDRESS, _SOURCE_PORT = 0xA00, 0xD00, 0xD04, 0xD18, 0xD1C
_LATCH, _FIRE_TEST_PACKET = 2, 1 << 31
_DESCRIPTION = 0x10000

_GVCP_PORT, _KEY, _WANTS_ANSWER = 3956, 0x42, 1
_DISCOVER, _RESEND, _READ_REGISTERS, _WRITE_REGISTERS, _READ_MEMORY, _WRITE_MEMORY = 2, 64, 128, 130, 132, 134
_NOT_IMPLEMENTED, _ACCESS_DENIED = 0x8001, 0x8006

_OWN_FEATURES = STANDARD_FEATURES | {
    "PixelFormat": {"Mono8": MONO8},
    "TriggerSource": {"Software": 0, "Line1": 1},
    "ExposureTimeAbs": range(10, 100001),
}
_ADDRESS = {name: 0xA000 + 4 * index for index, name in enumerate(_OWN_FEATURES)}
_XML = describe(
    {
        **{name: Register(_ADDRESS[name], kind) for name, kind in _OWN_FEATURES.items()},
        "GevTimestampControlLatch": Register(_TIMESTAMP_CONTROL, "Command", command_value=_LATCH),
        "GevTimestampValue": Register(_TIMESTAMP, range(2**63 - 1), length=8),
        "GevSCPSPacketSize": Register(_PACKET_SIZE, range(576, LARGEST_PACKET + 1)),
        "GevSCPD": Register(0xD08, range(2**16)),
    },
    "BigEndian",
).encode()


class GigECamera:
    """Make it on the camera's side of the network."""

    def __init__(self, pixels):
        self.producer, self._pixels = PRODUCER, pixels
        self.stream = StreamChannel(CAMERA_ADDRESS)
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind(("", _GVCP_PORT))
        self._lock = threading.Lock()
        self.boot()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self):
        with suppress(OSError):  # It wakes the thread, although the socket is not connected.
            self._socket.shutdown(socket.SHUT_RD)
        self._thread.join()
        self._socket.close()
        self.stream.close()

    def boot(self):
        """As after a power cut: default settings, a new clock, and no host."""
        with self._lock:
            self._memory = bytearray(_DESCRIPTION) + _XML + bytes(4)
            self._controller, self._heard_at, self._is_acquiring = None, 0, False
            self._booted_ns, self._block_id = time.monotonic_ns(), 0
            self._write_identity()
            height, width = self._pixels.shape
            settings = {"Width": width, "Height": height, "PayloadSize": width * height, "PixelFormat": MONO8}
            for name, value in (settings | {"ExposureTimeAbs": 1000}).items():
                self._put(_ADDRESS[name], value)

    @property
    def packet_size(self):
        return self._get(_PACKET_SIZE) & 0xFFFF

    @property
    def is_held(self):
        """Whether a host has control. One that is silent for its heartbeat time loses it."""
        return bool(self._controller) and time.monotonic() - self._heard_at < self._get(_HEARTBEAT_MS) / 1000

    def show(self, pixels):
        self._pixels = pixels

    def pulse(self):
        with self._lock:
            self._trigger("Line1")

    def read(self, address, count):
        """With `write`, a GenTL port that no producer stands behind."""
        return count, bytes(self._read(address, count))

    def write(self, address, data):
        self._write(address, int.from_bytes(data), sender=None)

    def _write_identity(self):
        numbers = {
            0x000: 0x0001_0002,  # Version 1.2.
            0x004: 0x8000_0001,  # Big-endian, with text in UTF-8.
            0x008: 0x0200,  # The MAC address.
            0x00C: 0x0000_0001,
            0x010: 0b111,  # Ways to get an address, and those in use.
            0x014: 0b101,
            0x024: int.from_bytes(socket.inet_aton(CAMERA_ADDRESS)),
            0x034: 0xFFFF_FF00,
            0x600: 1,  # Interfaces.
            0x904: 1,  # Stream channels.
            0x934: 0x4000_0007,  # A serial number, packet resend, memory writes, several registers at once.
            0x940: 10**9,  # Ticks a second.
            _HEARTBEAT_MS: 3000,
            _PACKET_SIZE: 1500,
            _SOURCE_PORT: self.stream.port,
        }
        url = f"Local:camera.xml;{_DESCRIPTION:x};{len(_XML):x}"
        for address, number in numbers.items():
            self._put(address, number)
        for address, text in {
            0x48: "tilewatch",
            0x68: "GigE test camera",
            0xD8: SERIAL,
            _FIRST_URL: url,
        }.items():
            self._memory[address : address + len(text)] = text.encode()

    def _get(self, address):
        return struct.unpack_from(">I", self._memory, address)[0]

    def _put(self, address, value):
        struct.pack_into(">I", self._memory, address, value)

    def _serve(self):
        while (received := self._socket.recvfrom(1024))[1]:
            packet, sender = received
            key, flags, command, length, request_id = struct.unpack_from(">BBHHH", packet)
            if key != _KEY or self.stream.is_lost():
                continue
            with self._lock:
                status, answer = self._obey(command, packet[8 : 8 + length], sender)
            if flags & _WANTS_ANSWER and not self.stream.is_lost():
                with suppress(OSError):  # The cable is out.
                    header = struct.pack(">4H", status, command + 1, len(answer), request_id)
                    self._socket.sendto(header + answer, sender)

    def _obey(self, command, body, sender):
        """A command that comes twice, because its answer was lost, is carried out twice."""
        if self._controller and not self.is_held:
            self._release()
        if sender == self._controller:
            self._heard_at = time.monotonic()
        words = struct.unpack(f">{len(body) // 4}I", body)
        if command == _DISCOVER:
            return 0, self._memory[:_DISCOVERY_BYTES]
        if command == _RESEND:
            self.stream.resend(words[0] & 0xFFFF, words[1] & 0xFFFFFF, words[2] & 0xFFFFFF)
            return 0, b""
        if command == _READ_REGISTERS:
            return 0, b"".join(self._read(address, 4) for address in words)
        if command == _READ_MEMORY:
            return 0, body[:4] + self._read(words[0], words[1] & 0xFFFF)
        if command == _WRITE_REGISTERS:
            writes, done = zip(words[::2], words[1::2], strict=True), len(words) // 2
        elif command == _WRITE_MEMORY:
            writes, done = ((words[0] + 4 * n, word) for n, word in enumerate(words[1:])), len(body) - 4
        else:
            return _NOT_IMPLEMENTED, b""
        if sender != self._controller and (self._controller or words[0] != _PRIVILEGE):
            return _ACCESS_DENIED, bytes(4)
        for address, value in writes:
            self._write(address, value, sender)
        return 0, done.to_bytes(4)

    def _read(self, address, count):
        return self._memory[address : address + count].ljust(count, b"\0")

    def _write(self, address, value, sender):
        if address == _PRIVILEGE:
            self._controller, self._heard_at = sender, time.monotonic()
            self._put(address, value)
            if not value:
                self._release()
        elif address == _PACKET_SIZE:
            self._put(address, min(value & 0xFFFC, LARGEST_PACKET))
            if value & _FIRE_TEST_PACKET:
                self.stream.send_test_packet(self.packet_size, self._destination())
        elif address == _TIMESTAMP_CONTROL:
            if value & _LATCH:
                struct.pack_into(">Q", self._memory, _TIMESTAMP, self._ticks())
        elif address in (_ADDRESS["AcquisitionStart"], _ADDRESS["AcquisitionStop"]):
            self._is_acquiring = address == _ADDRESS["AcquisitionStart"]
        elif address == _ADDRESS["TriggerSoftware"]:
            self._trigger("Software")
        elif address < _DESCRIPTION:
            self._put(address, value)
            if address == _HOST_PORT:  # Blocks are numbered from the opening of the stream channel.
                self._block_id = 0

    def _release(self):
        self._controller, self._is_acquiring = None, False
        self._put(_PRIVILEGE, 0)
        self._put(_HOST_PORT, 0)

    def _trigger(self, source):
        is_selected = self._get(_ADDRESS["TriggerSource"]) == _OWN_FEATURES["TriggerSource"][source]
        if self._is_acquiring and self.is_held and self._get(_ADDRESS["TriggerMode"]) and is_selected:
            self._block_id = self._block_id % 65535 + 1
            self.stream.send(
                Exposure(self._block_id, self._ticks(), self._pixels, self.packet_size, self._destination())
            )

    def _ticks(self):
        return time.monotonic_ns() - self._booted_ns

    def _destination(self):
        return socket.inet_ntoa(self._read(_HOST_ADDRESS, 4)), self._get(_HOST_PORT) & 0xFFFF
