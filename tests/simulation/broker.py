"""A broker, and the station's connection to it."""

import itertools
import math
from collections import Counter

from tilewatch.plant.mqtt.claim import TOPIC
from tilewatch.plant.mqtt.connection import Pong, Received
from tilewatch.plant.mqtt.window import Outgoing, Window
from tilewatch.records.plant import Acknowledged

_TURN_S = 0.2
_tickets = itertools.count(1)


class Broker:
    """It keeps its retained messages through a crash, and loses all that is on its way."""

    def __init__(self, world, receive_maximum):
        self.receive_maximum, self.ails = receive_maximum, Counter()
        self.listeners, self.retained = {}, {}
        self.link = None
        self.crashes = self.frozen_until = 0
        self._world, self._last_at = world, 0

    def carry(self, action, *arguments):
        """Does something once a message has passed through, in order."""
        if not self.ails["dead"]:
            self._last_at = max(self._last_at, self._world.time + 5e-4)
            self._world.at(self._last_at, self._pass, self.crashes, action, arguments)

    def to_station(self, topic, payload):
        self.carry(self._hand_to_station, Received(topic, payload, False))

    def freeze(self, seconds):
        self._last_at = max(self._last_at, self._world.time + seconds)
        self.frozen_until = self._last_at

    def crash(self):
        self.crashes += 1
        if self.link:
            self.link.drop()

    def _pass(self, crashes, action, arguments):
        if crashes == self.crashes:
            action(*arguments)

    def _hand_to_station(self, message):
        if self.link:
            self.link.tell(message)


class Link:
    """Stands for the real Link and its Connection, around the real Window and Claim."""

    max_payload_bytes = 65536

    def __init__(self, world, broker, plant, claim):
        self.claim = claim
        self.paused_until = self.connected_at = 0
        self._world, self._broker, self._plant = world, broker, plant
        self._window, self._unanswered, self._news = None, 0, []
        self._turned_at = 0
        self._is_ended = False
        world.after(0.8, self._connect)

    def publish(self, topic, payload, retain=False, deadline=math.inf):
        self._window.add(Outgoing(ticket := next(_tickets), topic, payload, retain, deadline))
        self._send()
        return ticket

    def note(self, topic, payload, retain=False):
        self._broker.carry(self._broker.retained.__setitem__, topic, payload)

    def ping(self):
        self._broker.carry(self._answer, self._window, Pong())

    def tell(self, news):
        self._news.append(news)
        if self._world.time >= self.paused_until:
            self._turn()

    def drop(self):
        self._broker.link, self._window, self._news = None, None, []
        if not self._is_ended:
            self._plant.disconnected("The broker is gone.")
            self._world.after(0.6, self._connect)

    def end(self):
        self._is_ended = True
        self.drop()

    def _connect(self):
        broker = self._broker
        if self._is_ended:
            return
        if broker.ails["dead"] or self._world.time < max(broker.frozen_until, self.paused_until):
            self.drop()
            return
        if TOPIC in broker.retained:
            self.claim.hear(broker.retained[TOPIC], is_retained=True)
        self.claim.hold()
        self.connected_at = self._world.time
        broker.link, self._window, self._unanswered = self, Window(broker.receive_maximum), 0
        self._plant.connected(self, self.claim.last_seq)
        self._keep_turning(self._window)

    def _keep_turning(self, window):
        if window is self._window:
            if self._world.time >= max(self.paused_until, self._turned_at + _TURN_S):
                self._turn()
            self._world.at(max(self.paused_until, self._turned_at + _TURN_S), self._keep_turning, window)

    def _turn(self):
        news, self._news, self._turned_at = self._news, [], self._world.time
        for item in news:
            if isinstance(item, Acknowledged):
                self._window.answered()
        self._send()
        self._plant.hear(news)

    def _send(self):
        for message in self._window.release(self._world.time):
            self._unanswered += 1
            self._world.require(self._unanswered <= self._broker.receive_maximum, "Receive Maximum exceeded")
            self._broker.carry(self._take, self._window, message)

    def _take(self, window, message):
        is_refused = message.topic == "result" and self._broker.ails["refuses results"]
        self._unanswered -= window is self._window
        self._answer(
            window, Acknowledged(message.ticket, self._world.time, "Refused." if is_refused else None)
        )
        if message.topic == "result" and not is_refused:
            # The acknowledgement is no delivery: a crash can still lose it.
            self._broker.carry(self._broker.listeners["result"], message.payload)
        elif not is_refused:
            self._broker.listeners[message.topic](message.payload)

    def _answer(self, window, news):
        if window is self._window:
            self.tell(news)
