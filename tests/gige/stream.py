"""The camera's stream channel: GVSP of GigE Vision 1.2, at the pace of a gigabit cable."""

import queue
import socket
import struct
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

MONO8 = 0x01080001

_IP_AND_UDP_BYTES, _HEADER_BYTES = 28, 8
_LEADER, _TRAILER, _PAYLOAD = 1, 2, 3
_IMAGE = 1
_BYTES_A_SECOND = 1e9 / 8
_BLOCKS_KEPT = 3
# The kernel cuts one large datagram into packets, which spares a system call for each.
_UDP_SEGMENT, _BURST_BYTES, _BURST_PACKETS = 103, 65000, 60
_IP_MTU_DISCOVER, _DO_NOT_FRAGMENT = 10, 2
_NOISY_SHARE = 1 / 16


@dataclass(frozen=True)
class Exposure:
    block_id: int
    ticks: int
    pixels: np.ndarray
    packet_size: int
    destination: tuple[str, int]


class _Block:
    """A frame as packets: the leader, the payload from number 1 on, and the trailer."""

    def __init__(self, exposure, random):
        self.destination = exposure.destination
        (height, width), pixels = exposure.pixels.shape, exposure.pixels.ravel()
        step = exposure.packet_size - _IP_AND_UDP_BYTES - _HEADER_BYTES
        whole, rest = divmod(pixels.size, step)
        self.stride, self.trailer_id = _HEADER_BYTES + step, whole + bool(rest) + 1
        rows = np.empty((self.trailer_id - 1, self.stride), np.uint8)
        headers = np.empty((len(rows), 2), ">u4")
        headers[:, 0], headers[:, 1] = exposure.block_id, np.arange(1, self.trailer_id) + (_PAYLOAD << 24)
        rows[:, :_HEADER_BYTES] = headers.view(np.uint8)
        noise = (random.random(step) < _NOISY_SHARE).view(np.uint8)
        np.bitwise_xor(pixels[: whole * step].reshape(whole, step), noise, out=rows[:whole, _HEADER_BYTES:])
        rows[whole:, _HEADER_BYTES:][:, :rest] = pixels[whole * step :] ^ noise[:rest]
        self._payload = rows.ravel()[: pixels.size + _HEADER_BYTES * len(rows)]
        self._leader = struct.pack(
            ">IIIQIII12x", exposure.block_id, _LEADER << 24, _IMAGE, exposure.ticks, MONO8, width, height
        )
        self._trailer = struct.pack(
            ">4I", exposure.block_id, _TRAILER << 24 | self.trailer_id, _IMAGE, height
        )

    def bursts(self, first, last, lost):
        """The packets from `first` to `last`, but for those that are `lost`, in runs of equal packets."""
        most, number = min(_BURST_PACKETS, _BURST_BYTES // self.stride), first
        while number <= last:
            end = number + 1
            if 0 < number < self.trailer_id and not lost[number]:
                end = min(number + most, last + 1, self.trailer_id)
                end = number + int(lost[number:end].argmax() or end - number)
                yield self._payload[(number - 1) * self.stride : (end - 1) * self.stride]
            elif not lost[number]:
                yield self._trailer if number else self._leader
            number = end


class StreamChannel:
    def __init__(self, address):
        self.loss = 0
        """The share of packets that never arrive, resent ones included."""
        self.test_packet_loss = 0
        self.packets_resent = 0
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.IPPROTO_IP, _IP_MTU_DISCOVER, _DO_NOT_FRAGMENT)
        self._socket.bind((address, 0))
        self.port = self._socket.getsockname()[1]
        self._random, self._blocks = np.random.default_rng(0), {}
        self._exposures = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._transfer, daemon=True)
        self._thread.start()

    def close(self):
        self._exposures.put(None)
        self._thread.join()
        self._socket.close()

    def is_lost(self):
        return self._random.random() < self.loss

    def send(self, exposure):
        self._exposures.put(exposure)

    def send_test_packet(self, size, destination):
        if self._random.random() >= max(self.loss, self.test_packet_loss):
            self._send(bytes(size - _IP_AND_UDP_BYTES), size, destination)

    def resend(self, block_id, first, last):
        if block := self._blocks.get(block_id):
            last = min(last, block.trailer_id)
            self.packets_resent += max(0, last + 1 - first)
            self._send_packets(block, first, last)

    def _transfer(self):
        while exposure := self._exposures.get():
            block = _Block(exposure, self._random)
            self._blocks = dict([*self._blocks.items(), (exposure.block_id, block)][-_BLOCKS_KEPT:])
            self._send_packets(block, 0, block.trailer_id)

    def _send_packets(self, block, first, last):
        due = time.monotonic()
        for burst in block.bursts(first, last, self._random.random(block.trailer_id + 1) < self.loss):
            self._send(burst, block.stride, block.destination)
            # A cable does not catch up after a pause, but a sleep for each burst would cost too much.
            now = time.monotonic()
            due = max(due, now - 0.001) + len(burst) / _BYTES_A_SECOND
            if due > now + 0.001:
                time.sleep(due - now)

    def _send(self, burst, stride, destination):
        with suppress(OSError):  # The cable is out, or the packet is too large for it.
            segments = [(socket.SOL_UDP, _UDP_SEGMENT, struct.pack("H", stride))]
            self._socket.sendmsg([burst], segments, 0, destination)
