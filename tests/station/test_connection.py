"""Who keeps a name, and what a broker's limits do to a connection."""

import socket
import threading
from contextlib import closing
from pathlib import Path

import pytest

from rig import PATIENCE_S
from tilewatch.plant.mqtt.claim import Claim, NameTaken, Standing
from tilewatch.plant.mqtt.connection import Broker, Connection
from tilewatch.plant.mqtt.settings import MqttSettings

ASKING, STARTING, HOLDING = Standing
PUBLISH, SUBSCRIBE, UNSUBSCRIBE = 3, 8, 10


def gives_way(claim, other):
    try:
        claim.hear(other.statement(), is_retained=False)
    except NameTaken:
        return True
    return False


@pytest.mark.parametrize(
    ("earlier", "later", "giving_way"),
    [
        (HOLDING, STARTING, (False, True)),
        (STARTING, HOLDING, (True, False)),
        (STARTING, STARTING, (False, True)),
        (HOLDING, HOLDING, (False, True)),
        (ASKING, STARTING, (True, False)),
        (ASKING, ASKING, (False, False)),
    ],
)
def test_of_two_stations_with_one_name_exactly_one_gives_way(earlier, later, giving_way):
    """`earlier` is by the stations' own clocks, which may be wrong."""
    first, second = Claim(Path("a"), earlier), Claim(Path("b"), later)
    first.own.started -= 1
    assert (gives_way(first, second), gives_way(second, first)) == giving_way


def test_check_does_not_take_its_own_station_for_another():
    assert not gives_way(Claim(Path("a"), ASKING), Claim(Path("a"), HOLDING))


@pytest.mark.parametrize("payload", [b"echo", b"\xff", b'{"last_seq":-1}', b'{"claimant":{}}', b"[" * 10**5])
def test_other_words_on_the_topic_are_ignored(payload):
    claim = Claim(Path("a"))
    assert [claim.hear(payload, is_retained) for is_retained in (True, False)] == [False, False]
    assert claim.last_seq == 0


def strict_broker(listener, most_unanswered):
    """Receives 3 at most. It answers only when pinged, which shows how many were sent unanswered."""
    with listener.accept()[0] as client, client.makefile("rb") as stream:
        stream.read(stream.read(2)[1])
        client.sendall(b"\x20\x06\x00\x00\x03\x21\x00\x03")
        unanswered = []
        while header := stream.read(2):
            kind, body = header[0] >> 4, stream.read(header[1])
            if kind == SUBSCRIBE:
                client.sendall(b"\x90\x04" + body[:2] + b"\x00\x01")
            elif kind == PUBLISH:
                unanswered.append(body[2 + body[1] :][:2])
            elif kind == UNSUBSCRIBE:
                most_unanswered.append(len(unanswered))
                client.sendall(b"".join(b"\x40\x02" + packet_id for packet_id in unanswered))
                unanswered = []


def test_no_more_are_sent_than_the_broker_will_receive():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        most_unanswered = []
        threading.Thread(target=strict_broker, args=[listener, most_unanswered], daemon=True).start()
        settings = MqttSettings(port=listener.getsockname()[1], keepalive_s=PATIENCE_S)
        with closing(Connection(Broker(settings, "root"), "test")) as connection:
            connection.open(["trigger"])
            tickets, answered = [connection.publish("result", b"{}") for _ in range(20)], []
            while len(answered) < len(tickets):
                connection.ping()
                answered += [answer.ticket for answer in connection.turn(PATIENCE_S)]
    assert (answered, max(most_unanswered)) == (tickets, 3)
