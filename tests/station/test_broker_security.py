"""Passwords, TLS and the example ACL, against mosquitto."""

import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from program import tilewatch
from rig import free_port, wait_for
from rig.broker import OPEN_TO_ALL
from rig.plant import Plant
from tilewatch.plant.mqtt.connection import Broker, Connection, ConnectionEnded
from tilewatch.plant.mqtt.settings import MqttSettings

CONFIGS = Path(__file__).parents[2] / "configs"
PASSWORD = "correct horse"


@pytest.fixture
def guarded(broker, tmp_path):
    """The broker with the example configuration and ACL, and a user for each role."""
    passwords = tmp_path / "passwords"
    passwords.write_text("".join(f"{user}:{PASSWORD}\n" for user in ("line1", "line2", "plc", "mes")))
    subprocess.run(["mosquitto_passwd", "-U", passwords], check=True, capture_output=True)
    (tmp_path / "mosquitto.acl").write_text((CONFIGS / "mosquitto.acl").read_text())
    (tmp_path / "mqtt-password").write_bytes(f"{PASSWORD}\r\n".encode("utf-8-sig"))
    example = (CONFIGS / "mosquitto.conf").read_text().replace("/etc/mosquitto", str(tmp_path))
    broker.restart(example.replace("listener 1883 127.0.0.1", ""))


@pytest.fixture
def certificates(tmp_path):
    def make(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.crt", *options]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    make("ca", "-addext", "keyUsage=keyCertSign")
    make("other-ca")
    make("broker", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    make("client", *signed)
    return tmp_path


def refusal(**settings):
    with closing(Connection(Broker(MqttSettings(**settings), "tilewatch/line1"), "test")) as connection:
        try:
            return connection.open(["trigger"])
        except ConnectionEnded as error:
            return str(error)


def test_the_example_acl_lets_each_role_do_its_job_and_no_more(guarded, station, broker, tmp_path):
    plc, mes = (Plant(broker.port, login=(user, PASSWORD)) for user in ("plc", "mes"))
    neighbour = Plant(broker.port, login=("line2", PASSWORD))
    station.environment["CREDENTIALS_DIRECTORY"] = str(tmp_path)
    station.start(mqtt={"username": "line1"})
    plc.status(state="ready")
    for impostor in (plc, mes, neighbour):
        impostor.publish("verdict", {"part": "forged", "code": 1})
    verdict = plc.ask()
    assert (verdict["code"], plc.heard["verdict"]) == (1, [verdict])
    assert mes.result(verdict)["verdict"] == "ok"
    assert mes.command("resend", from_seq=1)["ok"]
    assert not any(neighbour.heard.values())
    assert PASSWORD not in station.log.read_text()

    checked = tilewatch("check", station.configure(mqtt={"password_file": "mqtt-password"}))
    assert "returns a message" in checked
    for client in (plc, mes, neighbour):
        client.close()


def test_results_that_the_acl_refuses_stay_unsent_until_the_journal_is_full(
    guarded, station, broker, tmp_path
):
    acl = tmp_path / "mosquitto.acl"
    acl.write_text(acl.read_text().replace("pattern write tilewatch/%u/result", ""))
    broker.restart(broker.options)
    with closing(Plant(broker.port, login=("plc", PASSWORD))) as plc:
        station.start(
            mqtt={"username": "line1", "password_file": "mqtt-password"}, journal={"max_results": 10}
        )
        plc.status(state="ready")
        verdicts = [plc.ask() for _ in range(11)]
        status = plc.status(lambda status: status["warnings"], state="fault")
    assert [(verdict["seq"], verdict["code"]) for verdict in verdicts[-2:]] == [(10, 1), (0, 3)]
    assert (status["first_seq"], status["last_seq"], status["sent_seq"]) == (1, 10, 0)
    assert "refuses results" in status["warnings"][0]


def test_a_station_that_cannot_look_for_a_namesake_does_not_start(guarded, station, broker, tmp_path):
    acl = tmp_path / "mosquitto.acl"
    acl.write_text(acl.read_text().replace("pattern readwrite tilewatch/%u/check", ""))
    broker.restart(broker.options)
    station.start(mqtt={"username": "line1", "password_file": "mqtt-password"})
    wait_for(lambda: "nothing on tilewatch/line1/check" in station.log.read_text())
    assert "ready" not in station.log.read_text()


def test_a_wrong_password_is_explained_and_not_repeated(guarded, broker, tmp_path):
    (tmp_path / "wrong").write_text("hunter2")
    cause = refusal(port=broker.port, username="line1", password_file=tmp_path / "wrong")
    assert "Check `username`, the password" in cause
    assert "hunter2" not in cause


def test_tls_verifies_the_broker_and_presents_a_client_certificate(broker, certificates):
    port, files = free_port(), certificates
    broker.restart(
        f"{OPEN_TO_ALL}\nlistener {port} 127.0.0.1\ncafile {files}/ca.crt\ncertfile {files}/broker.crt\n"
        f"keyfile {files}/broker.key\nrequire_certificate true"
    )
    right = {
        "port": port,
        "ca_file": files / "ca.crt",
        "cert_file": files / "client.crt",
        "key_file": files / "client.key",
    }
    assert refusal(**right) is None
    assert "not trusted" in refusal(**right | {"ca_file": files / "other-ca.crt"})
    assert "mismatch" in refusal(**right | {"host": "localhost"})
    assert "cert_file" in refusal(port=port, ca_file=files / "ca.crt")


def test_a_result_too_large_for_the_broker_is_abridged(start, plant, broker, camera, parts):
    broker.restart(f"{OPEN_TO_ALL}\nmax_packet_size 1300")
    pitted = parts.good.copy()
    for row, column in [(y, x) for y in (300, 380, 460) for x in range(330, 700, 70)]:
        pitted[row : row + 8, column : column + 8] = 0
    camera.show(camera.prepare(pitted))
    start()
    result = plant.result(plant.ask())
    assert (result["abridged"], bool(result["defects"])) == (True, True)
