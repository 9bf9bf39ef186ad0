"""One connection to the broker, from start to end. Nothing handed to it is ever sent on another."""

import itertools
import math
import socket
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from tilewatch.plant.mqtt.security import tls_context
from tilewatch.plant.mqtt.settings import MqttSettings
from tilewatch.plant.mqtt.window import Outgoing, Window
from tilewatch.records.plant import Acknowledged, Ticket
from tilewatch.support.passwords import read_password

CONNECT_S = 3.0

_MAX_PACKET_BYTES = 2**20
_HEADER_BYTES = 400
_ANY_NUMBER_IN_FLIGHT = 65535
_NO_SUBSCRIBERS = 0x10
_UNSUPPORTED_PROTOCOL = 0x84

_tickets = itertools.count(1)


class ConnectionEnded(Exception):
    """Its text is the cause and the remedy."""


@dataclass(frozen=True)
class Received:
    topic: str
    payload: bytes
    is_retained: bool
    """A broker says so only of what it replays to a new subscription."""


class Pong:
    """The broker has answered a `ping`."""


News: TypeAlias = Received | Acknowledged | Pong


class Broker:
    """Where a broker is, and how to log in to it. Raises ConfigError. Topics are below `root`."""

    def __init__(self, settings: MqttSettings, root: str) -> None:
        self.settings, self.root = settings, root
        self.is_v5 = settings.protocol == "5"
        self._tls = tls_context(settings)
        self._password = read_password(settings.password_file, "mqtt-password")

    def blame(self, cause: Exception) -> str:
        host, port = self.settings.address
        return f"Broker {host}:{port}: {cause}"

    def client(self, client_id: str) -> Client:
        protocol = MQTTProtocolVersion.MQTTv5 if self.is_v5 else MQTTProtocolVersion.MQTTv311
        client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=protocol, reconnect_on_failure=False)
        client.connect_timeout = CONNECT_S
        client.max_inflight_messages = 0
        if self._tls:
            client.tls_set_context(self._tls)
        if self.settings.username:
            client.username_pw_set(self.settings.username, self._password)
        client.on_socket_open = _send_at_once
        # With this set, publish() leaves the writing to the network thread instead of racing it.
        client.on_socket_register_write = lambda *_: None
        return client


class Connection:
    """One thread calls `open` and `turn`, which raise ConnectionEnded, and `close`. Any may publish."""

    def __init__(self, broker: Broker, client_id: str, last_will: tuple[str, bytes] | None = None) -> None:
        self.max_payload_bytes = broker.settings.max_result_bytes
        self._broker = broker
        self._window = Window(_ANY_NUMBER_IN_FLIGHT)
        self._in_flight: dict[int, Outgoing] = {}
        self._lock = threading.Lock()
        self._refusal: str | None = None
        self._is_open = False
        # Callbacks only add to these. One that took our lock would deadlock with publish().
        self._news: list[News] = []
        self._answers: list[tuple[int, Any, float]] = []
        self._client = client = broker.client(client_id)
        if last_will:
            client.will_set(f"{broker.root}/{last_will[0]}", last_will[1], qos=1, retain=True)
        client.on_subscribe, client.on_message = self._on_subscribe, self._on_message
        client.on_unsubscribe = lambda *_: self._news.append(Pong())
        client.on_publish = lambda _, __, mid, code, ___: self._answers.append((mid, code, time.monotonic()))

    def open(self, topics: Sequence[str]) -> None:
        """Returns once the subscriptions are in place."""
        settings = self._broker.settings
        options: dict[str, Any] = {}
        if self._broker.is_v5:
            options = {"clean_start": True, "properties": Properties(PacketTypes.CONNECT)}  # type: ignore[no-untyped-call]
            options["properties"].MaximumPacketSize = _MAX_PACKET_BYTES
        self._client.on_connect = lambda _, __, ___, code, properties: self._on_connect(
            topics, code, properties
        )
        self._call(lambda: self._client.connect(*settings.address, settings.keepalive_s, **options))
        give_up_at = time.monotonic() + CONNECT_S + settings.keepalive_s
        while not self._is_open:
            if time.monotonic() > give_up_at:
                raise ConnectionEnded("it does not answer. Check that it runs, and check `tls`.")
            self._call(lambda: self._client.loop(CONNECT_S / 10))

    def turn(self, timeout_s: float) -> list[News]:
        self._call(lambda: self._client.loop(0 if self._news else timeout_s))
        news, self._news = self._news, []
        if self._answers:
            with self._lock:
                news += self._take_answers()
                self._send()
        return news

    def publish(self, topic: str, payload: bytes, retain: bool = False, deadline: float = math.inf) -> Ticket:
        """At QoS 1, once the broker has room, and never after the deadline."""
        message = Outgoing(next(_tickets), topic, payload, retain, deadline)
        with self._lock:
            self._window.add(message)
            self._send()
        return message.ticket

    def note(self, topic: str, payload: bytes, retain: bool = False) -> None:
        """At QoS 0, which need not wait for room."""
        self._client.publish(f"{self._broker.root}/{topic}", payload, 0, retain)

    def ping(self) -> None:
        # paho offers none. Leaving a topic that we never joined is answered, and does nothing.
        self._client.unsubscribe(f"{self._broker.root}/ping")

    def close(self) -> None:
        """If the broker can still be told, it does not send the last will."""
        with suppress(Exception):
            self._client.disconnect()
            self._client.loop(0)
        if connection := self._client.socket():
            connection.close()

    def _call(self, function: Callable[[], int]) -> None:
        try:
            has_failed = function()
        except ssl.SSLCertVerificationError as error:
            cause = f"its certificate is not trusted ({error.verify_message}). Check `ca_file` and `host`."
            raise ConnectionEnded(cause) from None
        except Exception as error:  # Whatever the broker has made paho raise, a new client starts clean.
            said = getattr(error, "strerror", None) or error
            raise ConnectionEnded(
                f"{said}. Check that it runs, and check `host`, `port` and `tls`."
            ) from None
        if self._refusal:
            raise ConnectionEnded(self._refusal)
        if has_failed and self._is_open:
            raise ConnectionEnded("the connection was lost. Check the broker and the network.")
        if has_failed:
            raise ConnectionEnded(
                "it did not accept the connection. Check `tls`, `cert_file` and `protocol`."
            )

    def _send(self) -> None:
        now = time.monotonic()
        for message in self._window.release(now):
            properties = None
            if message.deadline < math.inf and self._broker.is_v5:
                properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
                properties.MessageExpiryInterval = math.ceil(message.deadline - now)
            topic = f"{self._broker.root}/{message.topic}"
            self._in_flight[
                self._client.publish(topic, message.payload, 1, message.retain, properties).mid
            ] = message

    def _take_answers(self) -> list[Acknowledged]:
        """Only MQTT 5 reports a refusal, or that nobody was subscribed."""
        answers, self._answers, acknowledged = self._answers, [], []
        for mid, code, at in answers:
            # paho also reports each message of QoS 0, as soon as it is written.
            if message := self._in_flight.pop(mid, None):
                self._window.answered()
                refusal = (
                    f"The broker refuses {message.topic}s ({code}). Check its ACL."
                    if code.is_failure
                    else None
                )
                acknowledged.append(Acknowledged(message.ticket, at, refusal, code.value == _NO_SUBSCRIBERS))
        return acknowledged

    def _on_connect(self, topics: Sequence[str], code: Any, properties: Any) -> None:
        if code.value == _UNSUPPORTED_PROTOCOL:
            self._refusal = "it does not speak this version of MQTT. Set `protocol` to 3.1.1 or 5."
        elif code.is_failure:
            self._refusal = f"it refused us ({code}). Check `username`, the password and the certificate."
        else:
            limit = getattr(properties, "MaximumPacketSize", 2**28) - _HEADER_BYTES
            self.max_payload_bytes = min(self.max_payload_bytes, limit)
            self._window = Window(getattr(properties, "ReceiveMaximum", _ANY_NUMBER_IN_FLIGHT))
            self._client.subscribe([(f"{self._broker.root}/{topic}", 1) for topic in topics])

    def _on_subscribe(self, _: Client, __: Any, ___: int, codes: Any, ____: Any) -> None:
        if any(code.is_failure for code in codes):
            self._refusal = f"it refused a subscription below {self._broker.root}/. Allow that in its ACL."
        else:
            self._is_open = True

    def _on_message(self, _: Client, __: Any, message: MQTTMessage) -> None:
        topic = message.topic.removeprefix(f"{self._broker.root}/")
        self._news.append(Received(topic, bytes(message.payload), bool(message.retain)))


def _send_at_once(_: Client, __: Any, connection: Any) -> None:
    """Nagle's algorithm would hold each verdict back for about 40 ms."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
