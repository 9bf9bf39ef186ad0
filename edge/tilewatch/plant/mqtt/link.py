"""A connection to the broker that mends itself. Nothing handed to one connection is sent on the next."""

import itertools
import socket
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from tilewatch.plant.mqtt.guards import Gate, StallDetector
from tilewatch.plant.mqtt.security import tls_context
from tilewatch.plant.mqtt.settings import MqttSettings
from tilewatch.support.passwords import read_password

_TURN_S = 0.2
_RETRY_S = 0.5
_CONNECT_S = 3.0
_MAX_PACKET_BYTES = 2**20
_HEADER_BYTES = 400
_NO_SUBSCRIBERS = 0x10
_UNSUPPORTED_PROTOCOL = 0x84

Ticket: TypeAlias = tuple[int, int]
"""Names one published message: the connection's number and the message's id."""


@dataclass(frozen=True)
class Connected:
    """The subscriptions are in place."""


@dataclass(frozen=True)
class Disconnected:
    cause: str


@dataclass(frozen=True)
class Message:
    topic: str
    payload: bytes
    received: float
    held_up_s: float
    """If the link has just stood still, for how long. The message may be that old."""


@dataclass(frozen=True)
class Acknowledged:
    """The broker's answer to a message. Only MQTT 5 reports a refusal, or that nobody was subscribed."""

    ticket: Ticket
    at: float
    refusal: str | None
    unheard: bool


LinkEvent: TypeAlias = Connected | Disconnected | Message | Acknowledged


class Link:
    """Calls `report` from its network thread, so `report` should only enqueue. Topics are below `root`."""

    def __init__(
        self,
        settings: MqttSettings,
        root: str,
        client_id: str,
        topics: Sequence[str],
        report: Callable[[LinkEvent], None],
        last_will: tuple[str, bytes] | None = None,
    ) -> None:
        self.gate = Gate()
        self.max_payload_bytes = settings.max_result_bytes
        self._settings, self._root, self._client_id = settings, root, client_id
        self._topics, self._report, self._last_will = topics, report, last_will
        self._is_v5 = settings.protocol == "5"
        self._tls = tls_context(settings)
        self._password = read_password(settings.password_file, "mqtt-password")
        self._stalls = StallDetector()
        self._live: tuple[int, Client] | None = None
        self._refusal: str | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)
        self._thread.start()

    def publish(self, topic: str, payload: bytes, retain: bool = False, expiry_s: int = 0) -> Ticket | None:
        """Send at QoS 1. Without a connection the message is dropped, and the result is None."""
        if not (live := self._live):
            return None
        properties = None
        if expiry_s and self._is_v5:
            properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
            properties.MessageExpiryInterval = expiry_s
        self._stalls.asked()
        return live[0], live[1].publish(f"{self._root}/{topic}", payload, 1, retain, properties).mid

    def is_progressing(self) -> bool:
        """False once the network thread has died, or has stood still for longer than connecting can take."""
        longest_s = 3 * _CONNECT_S + self._settings.keepalive_s
        return self._thread.is_alive() and time.monotonic() - self._stalls.turned_at < longest_s

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_CONNECT_S)

    def _run(self) -> None:
        for number in itertools.count():
            self._stalls.turned()
            cause = self._converse(number)
            self._live = None
            if self._closing.is_set():
                return
            host, port = self._settings.address
            self._report(Disconnected(f"Broker {host}:{port}: {cause}"))
            self._closing.wait(_RETRY_S)

    def _converse(self, number: int) -> str:
        """One connection from start to end. Returns why it ended."""
        client, self._refusal = self._new_client(number), None
        options: dict[str, Any] = {}
        if self._is_v5:
            options = {"clean_start": True, "properties": Properties(PacketTypes.CONNECT)}  # type: ignore[no-untyped-call]
            options["properties"].MaximumPacketSize = _MAX_PACKET_BYTES
        try:
            client.connect(*self._settings.address, self._settings.keepalive_s, **options)
            while not (self._refusal or self._closing.is_set() or client.loop(_TURN_S)):
                self._stalls.turned()
                if self._live and self._stalls.wants_probe():
                    # paho offers no ping. Leaving a topic that we never joined is answered, and does nothing.
                    self._stalls.asked()
                    client.unsubscribe(f"{self._root}/ping")
            client.disconnect()
            client.loop(0)
        except ssl.SSLCertVerificationError as error:
            return f"its certificate is not trusted ({error.verify_message}). Check `ca_file` and `host`."
        except Exception as error:  # Whatever the broker has made paho raise, a new client starts clean.
            cause = getattr(error, "strerror", None) or error
            return f"{cause}. Check that it runs, and check `host`, `port` and `tls`."
        finally:
            if connection := client.socket():
                connection.close()
        if self._live:
            return "the connection was lost. If that recurs each second, two stations have the same name."
        return self._refusal or "it did not accept the connection. Check `tls`, `cert_file` and `protocol`."

    def _new_client(self, number: int) -> Client:
        # paho would keep unsent messages and send them late, so each connection has a client of its own.
        protocol = MQTTProtocolVersion.MQTTv5 if self._is_v5 else MQTTProtocolVersion.MQTTv311
        client = Client(
            CallbackAPIVersion.VERSION2, self._client_id, None, number, protocol, reconnect_on_failure=False
        )
        client.connect_timeout = _CONNECT_S
        client.max_inflight_messages = 0
        if self._tls:
            client.tls_set_context(self._tls)
        if self._settings.username:
            client.username_pw_set(self._settings.username, self._password)
        if self._last_will:
            client.will_set(f"{self._root}/{self._last_will[0]}", self._last_will[1], qos=1, retain=True)
        client.on_socket_open = _send_at_once
        # With this set, publish() leaves the writing to the network thread instead of racing it.
        client.on_socket_register_write = lambda *_: None
        client.on_unsubscribe = lambda *_: self._stalls.answered()
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message, client.on_publish = self._on_message, self._on_publish
        return client

    def _on_connect(self, client: Client, _: int, __: Any, code: Any, properties: Any) -> None:
        if code.value == _UNSUPPORTED_PROTOCOL:
            self._refusal = "it does not speak this version of MQTT. Set `protocol` to 3.1.1 or 5."
        elif code.is_failure:
            self._refusal = f"it refused us ({code}). Check `username`, the password and the certificate."
        else:
            limit = getattr(properties, "MaximumPacketSize", 2**28) - _HEADER_BYTES
            self.max_payload_bytes = min(self._settings.max_result_bytes, limit)
            self._stalls.connected()
            client.subscribe([(f"{self._root}/{topic}", 1) for topic in self._topics])

    def _on_subscribe(self, client: Client, number: int, _: int, codes: Any, __: Any) -> None:
        if any(code.is_failure for code in codes):
            self._refusal = f"it refused a subscription below {self._root}/. Allow that in its ACL."
        else:
            self._live = number, client
            self._report(Connected())

    def _on_message(self, _: Client, __: int, message: MQTTMessage) -> None:
        topic = message.topic.removeprefix(f"{self._root}/")
        # A broker sets the retain flag only on what it replays to a new subscription.
        if self.gate.admits(topic, len(message.payload), message.retain):
            self._report(Message(topic, bytes(message.payload), time.monotonic(), self._stalls.held_up_s()))

    def _on_publish(self, _: Client, number: int, mid: int, code: Any, __: Any) -> None:
        self._stalls.answered()
        refusal = str(code) if code.is_failure else None
        self._report(Acknowledged((number, mid), time.monotonic(), refusal, code.value == _NO_SUBSCRIBERS))


def _send_at_once(_: Client, __: int, connection: Any) -> None:
    """Nagle's algorithm would hold each verdict back for about 40 ms."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
