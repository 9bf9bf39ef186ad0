"""The operator page in Chromium, and its server."""

import base64
import csv
import io
import resource
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPConnection

import pytest
from playwright.sync_api import expect, sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from program import TILEWATCH, tilewatch
from rig import CHROMIUM, PATIENCE_S, wait_for
from rig.camera import is_picture_of
from tilewatch.dataset.images import find_images, read_image
from tilewatch.dataset.manifest import read_manifest

ODD_ID = """=1+1,<img src=x onerror="document.title='hit'">/../'"""

expect.set_options(timeout=1000 * PATIENCE_S)


@pytest.fixture
def page():
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM) as browser,
    ):
        page, errors = browser.new_page(viewport={"width": 1600, "height": 900}), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors


@pytest.fixture
def fetch(station):
    """Gives the status and the body."""

    def fetch(path, method="GET", body=None, **headers):
        connection = HTTPConnection("127.0.0.1", station.settings["web"]["port"], timeout=PATIENCE_S)
        connection.request(method, path, body, {name.replace("_", "-"): v for name, v in headers.items()})
        response = connection.getresponse()
        return response.status, response.read()

    return fetch


def test_a_reject_is_seen_opened_labelled_and_exported(
    start, station, plant, camera, scenes, parts, page, tmp_path
):
    start()
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(station.url)
    expect(page.locator("#state")).to_have_text("READY")
    camera.show(scenes.scratched)
    plant.ask(ODD_ID)
    expect(page.locator("#word")).to_have_text("REJECT")
    expect(page.locator("#part")).to_have_text(ODD_ID)
    camera.show(scenes.good)
    plant.ask("A2")
    expect(page.locator("#word")).to_have_text("OK")
    expect(page.locator("#yield output")).to_have_text("50.0%")

    page.get_by_label("Part id").fill(ODD_ID[:12])
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#rows td:nth-child(3)")).to_have_text([ODD_ID])
    with page.expect_download() as download:
        page.get_by_text("Export CSV").click()
    [row] = csv.DictReader(io.StringIO(download.value.path().read_text(encoding="utf-8-sig")))
    assert (row["part"], row["verdict"]) == (f"'{ODD_ID}", "reject")

    page.get_by_role("button", name="Open").click()
    page.get_by_role("button", name="Good part").click()
    expect(page.locator("#label-now")).to_have_text("Labelled good")
    page.get_by_role("button", name="Undo label").click()
    expect(page.locator("#label-now")).to_have_text("Label it as:")
    tilewatch("export", station.state_dir, tmp_path / "nothing", status=1)

    page.get_by_label("Defect type").fill("<i>gouge</i>")
    page.get_by_role("button", name="Draw box").click()
    stage = page.locator("#picture").bounding_box()
    middle = stage["x"] + stage["width"] / 2, stage["y"] + stage["height"] / 2
    page.mouse.move(*middle)
    page.mouse.down()
    page.mouse.move(middle[0] + 60, middle[1] + 30)
    page.mouse.up()
    page.get_by_role("button", name="Defect", exact=True).click()
    expect(page.locator("#rows")).to_contain_text("defect: <i>gouge</i>")

    tilewatch("export", station.state_dir, tmp_path / "labelled")
    [row] = read_manifest(tmp_path / "labelled/manifest.csv")
    assert (row.part, row.defective, row.defect_type, row.relabelled) == (ODD_ID, True, "<i>gouge</i>", True)
    per_pixel = parts.scratched.shape[0] / stage["height"]
    assert row.boxes[0] == pytest.approx((512, 384, 60 * per_pixel, 30 * per_pixel), abs=3)
    assert is_picture_of(read_image(tmp_path / "labelled" / row.file), parts.scratched)
    tilewatch("export", station.state_dir, tmp_path / "labelled", status=2)
    assert (page.title(), page.locator("img, i").count()) == ("line1 · tilewatch", 0)
    assert all(url.startswith(station.url) for url in requested)


def test_the_picture_zooms_to_single_pixels_and_the_page_says_when_it_has_lost_the_daemon(
    start, station, plant, page
):
    start()
    plant.ask("A1")
    page.goto(station.url)
    expect(page.locator("#caption")).to_contain_text("A1")
    page.get_by_label("Heatmap").uncheck()
    page.get_by_role("button", name="Hold and label").click()
    expect(page.locator("#labelling")).to_be_visible()
    for _ in range(8):
        page.get_by_role("button", name="Zoom in").click()
    greys = page.evaluate("""() => {
        const canvas = document.getElementById("picture");
        const grey = (x) => canvas.getContext("2d").getImageData(x, canvas.height / 2 + 24, 1, 1).data[0];
        return [0, 1, 2, 3, 4, 5].map((n) => grey(canvas.width / 2 + 24 + 48 * n));
    }""")
    [kept] = wait_for(lambda: plant.status()["recording"]["frames"] and find_images(station.state_dir))
    assert greys == list(read_image(kept)[384, 512:518])

    station.process.send_signal(signal.SIGSTOP)
    expect(page.locator("#state")).to_have_text("NO CONNECTION")
    expect(page.locator("#word")).to_have_text("NO DATA")
    station.process.send_signal(signal.SIGCONT)
    expect(page.locator("#state")).to_have_text("READY")


def test_other_sites_cannot_act_and_metrics_count(start, plant, camera, scenes, fetch):
    start()
    plant.ask()
    plant.ask()
    label, good = "/api/results/2/label", '{"defective": false}'
    assert fetch(label, "PUT", good, origin="http://other.example")[0] == 403
    assert fetch(label, "PUT", good, origin="null")[0] == 403
    assert fetch("/api/results.csv", sec_fetch_site="cross-site")[0] == 403
    assert fetch("/api/live", host="rebound.example")[0] == 403
    assert fetch(label, "POST", good)[0] == 405
    assert fetch(label, "PUT", " " * 20_000)[0] == 413
    assert fetch(label, "PUT", '{"defective": true}') == (
        400,
        b"Name the defect's type, and draw a box around it.",
    )
    assert fetch("/api/results?limit=0")[0] == 400
    assert fetch(f"/api/results/{10**30}")[0] == 404
    assert b'"kept":false' in fetch("/api/results/2")[1]
    # The sample passed this good part over, but it is still in memory.
    assert b'"kept":true,"label":{"defective":false' in fetch(label, "PUT", good)[1]

    families = text_string_to_metric_families(fetch("/metrics")[1].decode())
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert values["tilewatch_parts_total", "ok"] == values[("tilewatch_verdict_seconds_count",)] == 2
    assert values["tilewatch_state", "ready"] == 1


def test_a_taken_port_does_not_stop_inspection_and_a_password_guards_everything(
    start, station, plant, fetch, tmp_path
):
    (tmp_path / "secret").write_text("sésame\n")
    with socket.create_server(("127.0.0.1", station.settings["web"]["port"])):
        start(web={"password_file": "secret"})
        assert "`web.port`" in plant.status(lambda status: status["warnings"])["warnings"][0]
        assert plant.ask()["code"] == 1
    wait_for(lambda: "operator page is at" in station.log.read_text())

    def status(path, password):
        return fetch(path, authorization="Basic " + base64.b64encode(f"anyone:{password}".encode()).decode())[
            0
        ]

    assert [fetch(path)[0] for path in ("/", "/metrics", "/api/live")] == [401] * 3
    assert (status("/", "wrong"), status("/", ""), status("/", "sésame")) == (401, 401, 200)


def test_silent_connections_shut_nobody_out_and_guesses_are_slowed_and_logged(
    start, station, plant, fetch, tmp_path
):
    (tmp_path / "secret").write_text("right")
    start(web={"password_file": "secret"})
    resource.prlimit(station.process.pid, resource.RLIMIT_NOFILE, (400, 400))
    address = "127.0.0.1", station.settings["web"]["port"]
    right, wrong = ("Basic " + base64.b64encode(b"anyone:" + word).decode() for word in (b"right", b"wrong"))
    open_page = HTTPConnection(*address, timeout=PATIENCE_S)

    def poll():
        open_page.request("GET", "/api/live", headers={"authorization": right})
        with open_page.getresponse() as response:
            return response.status if response.read() else None

    with ExitStack() as silent:
        for number in range(600):
            connection = silent.enter_context(socket.create_connection(address, PATIENCE_S))
            connection.sendall(b"GET / HT" * (number % 2))
            if number % 30 == 0:
                assert poll() == 200
        assert fetch("/metrics", authorization=right)[0] == 200
        assert plant.ask()["code"] == 1

    with ThreadPoolExecutor(30) as pool:
        answers = [status for status, _ in pool.map(lambda _: fetch("/", authorization=wrong), range(30))]
    assert set(answers) == {401, 429}
    assert "A wrong password for the page came from 127.0.0.1" in station.log.read_text()
    wait_for(lambda: fetch("/", authorization=right)[0] == 200)


def test_any_other_address_needs_a_password(station):
    command = [*TILEWATCH, "run", station.configure(web={"host": "0.0.0.0"})]
    refused = subprocess.run(command, capture_output=True, text=True, timeout=4 * PATIENCE_S)
    assert (refused.returncode, "web.password_file" in refused.stderr) == (2, True)
