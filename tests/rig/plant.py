"""The other end of a station's topics: a PLC and an MES. It shares no code with the station."""

import itertools
import json
import socket
import threading
import time
from collections import defaultdict

import paho.mqtt.client as mqtt

from rig import PATIENCE_S, wait_for

OK, REJECT, UNDECIDED = 1, 2, 3


class Plant:
    """`heard[topic]` lists every message in order of arrival, each with its `arrived` time added."""

    def __init__(self, port, root="tilewatch/line1", login=None):
        self.root = root
        self.heard = defaultdict(list)
        self.is_listening, self.last_n = False, None
        self._news = threading.Condition()
        self._numbers = itertools.count(1)
        self._client = client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5)
        if login:
            client.username_pw_set(*login)
        client.reconnect_delay_set(0.1, 0.1)
        client.on_socket_open = lambda _, __, sock: sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        topics = [(f"{root}/{topic}", 1) for topic in ("verdict", "result", "status", "reply")]
        client.on_connect = lambda *_: client.subscribe(topics)
        client.on_subscribe = lambda *_: setattr(self, "is_listening", True)
        client.on_disconnect = lambda *_: setattr(self, "is_listening", False)
        client.on_message = self._on_message
        client.connect("127.0.0.1", port)
        client.loop_start()
        wait_for(lambda: self.is_listening)

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()

    def publish(self, topic, payload, retain=False):
        """At QoS 0, so that paho does not keep a message through an outage and send it late."""
        text = json.dumps(payload) if isinstance(payload, dict) else payload
        self._client.publish(f"{self.root}/{topic}", text, retain=retain)

    def expect(self, topic, test=lambda _: True, since=0, timeout_s=PATIENCE_S, **fields):
        """The first message from index `since` on that passes the test and has these fields."""

        def find():
            candidates = (m for m in self.heard[topic][since:] if fields.items() <= m.items())
            return next(filter(test, candidates), None)

        with self._news:
            if message := self._news.wait_for(find, timeout_s):
                return message
        raise TimeoutError(f"No {topic} with {fields}. The last status was {self.heard['status'][-1:]}")

    def status(self, test=lambda _: True, timeout_s=PATIENCE_S, **fields):
        """Wait for a status, from now on, that passes the test and has these fields."""
        return self.expect("status", test, len(self.heard["status"]), timeout_s, **fields)

    def trigger(self, part):
        """Returns a function that waits for this trigger's verdict."""
        n, since = next(self._numbers), len(self.heard["verdict"])
        self.last_n = n
        self.publish("trigger", {"part": part, "n": n})
        return lambda timeout_s=PATIENCE_S: self.expect("verdict", since=since, timeout_s=timeout_s, n=n)

    def ask(self, part="A1"):
        return self.trigger(part)()

    def result(self, verdict):
        return self.expect("result", seq=verdict["seq"])

    def command(self, command, timeout_s=PATIENCE_S, **fields):
        """Returns the reply."""
        command_id, since = f"command-{next(self._numbers)}", len(self.heard["reply"])
        self.publish("command", {"id": command_id, "command": command, **fields})
        return self.expect("reply", since=since, timeout_s=timeout_s, id=command_id)

    def _on_message(self, _, __, message):
        heard = json.loads(message.payload) | {"arrived": time.monotonic()}
        with self._news:
            self.heard[message.topic.rpartition("/")[2]].append(heard)
            self._news.notify_all()
