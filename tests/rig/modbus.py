"""A PLC's end of Modbus TCP, written from the specification. It shares no code with the station."""

import itertools
import socket
import struct
import time
from contextlib import suppress

from rig import PATIENCE_S, free_port
from rig.plant import Plant

ANSWER, READY, HEARTBEAT, PRODUCT_IN_FORCE = 100, 106, 107, 108


class Refused(Exception):
    """Its argument is the exception code."""


def id_words(part):
    return list(struct.unpack(">32H", (part if isinstance(part, bytes) else part.encode()).ljust(64, b"\0")))


def verdict_in(words):
    """Registers 100 to 105, under the names that the MQTT verdict has."""
    n, code, reason, seq_high, seq_low, score = words
    return {"n": n, "code": code, "reason": reason, "seq": seq_high << 16 | seq_low, "score": score}


def framed(body, transaction=1, unit=1):
    return struct.pack(">HHHB", transaction, 0, len(body) + 1, unit) + body


class Connection:
    """Raises OSError once the station has gone."""

    def __init__(self, port, source="127.0.0.1", timeout_s=PATIENCE_S):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout_s, (source, 0))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._transactions = itertools.cycle(range(65536))

    def close(self):
        self.socket.close()

    def read(self, address, count=1):
        return list(struct.unpack(f">xx{count}H", self.request(struct.pack(">BHH", 3, address, count))))

    def write(self, address, *values):
        self.request(struct.pack(f">BHHB{len(values)}H", 16, address, len(values), 2 * len(values), *values))

    def trigger(self, n, part="", product=0):
        self.write(0, n, product, *[0] * 8, *id_words(part))

    def verdict(self, n, timeout_s=PATIENCE_S, poll_s=0.002):
        give_up_at = time.monotonic() + timeout_s
        while (verdict := verdict_in(self.read(ANSWER, 6)))["n"] != n:
            if time.monotonic() > give_up_at:
                raise TimeoutError(f"No answer to counter {n}")
            time.sleep(poll_s)
        return verdict | {"arrived": time.monotonic()}

    def ask(self, n, part="", product=0):
        self.trigger(n, part, product)
        return self.verdict(n)

    def request(self, body):
        self.socket.sendall(framed(body, transaction := next(self._transactions)))
        answered, answer = self.response()
        assert answered == transaction
        if answer[0] & 0x80:
            raise Refused(answer[1])
        return answer

    def response(self):
        transaction, _, length = struct.unpack(">HHH", self._receive(6))
        return transaction, self._receive(length)[1:]

    def _receive(self, count):
        content = b""
        while len(content) < count:
            if not (more := self.socket.recv(count - len(content))):
                raise ConnectionResetError("The station has closed the connection")
            content += more
        return content


class ModbusPlant(Plant):
    """The same MES, with a PLC that triggers over Modbus. It connects again whenever it has to."""

    def __init__(self, broker_port):
        super().__init__(broker_port)
        self.port, self.poll_s, self.last_n = free_port(), 0.005, 0
        self._connection = None

    def close(self):
        self.cut_cable()
        super().close()

    def cut_cable(self):
        if connection := self._connection:
            with suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)

    def trigger(self, part):
        self.last_n = n = self.last_n % 65535 + 1
        self._try(lambda connection: connection.trigger(n, part))

        def wait(timeout_s=PATIENCE_S):
            give_up_at = time.monotonic() + timeout_s
            while (left_s := give_up_at - time.monotonic()) > 0:
                if verdict := self._try(lambda connection: connection.verdict(n, left_s, self.poll_s)):
                    self.heard["verdict"].append(verdict := verdict | {"part": part})
                    return verdict
                time.sleep(0.05)
            raise TimeoutError(f"No answer to counter {n}")

        return wait

    def _try(self, action):
        try:
            self._connection = self._connection or Connection(self.port)
            return action(self._connection)
        except ConnectionError:
            if self._connection:
                self._connection.close()
            self._connection = None
