"""Runs the real daemon on the demo's parts, and shows each verdict beside the truth."""

import itertools
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tilewatch.daemon.station_file import StationSettings
from tilewatch.dataset.manifest import Row
from tilewatch.records import Reason, Verdict
from tilewatch.storage.history import History
from tilewatch.support.settings import load_settings
from tilewatch_training.demo.broker import embedded_broker
from tilewatch_training.demo.plc import Plc
from tilewatch_training.demo.workshop import Workshop

_USUAL_PAGE_PORT = 8080
_STATION_FILE = """\
# Written anew by each run of `tilewatch demo`.
station: demo
model: {model}
state_dir: state
camera: {{replay: line/frames, trigger: mqtt}}
mqtt: {{host: 127.0.0.1, port: {broker_port}, protocol: 3.1.1}}
timing: {{deadline_ms: 5000, exposure_start_ms: 2000}}
recording: {{keep: all, quota_gb: 0.5, min_free_gb: 0.5}}
web: {{port: {page_port}}}
"""


def run_line(
    workshop: Workshop,
    rows: list[Row],
    pace_s: float,
    forever: bool,
    say: Callable[[str], None],
    show_page: Callable[[str], None],
) -> None:
    station_file = workshop.folder / "station.yaml"
    ports = {"broker_port": _free_port(), "page_port": _free_port(_USUAL_PAGE_PORT)}
    station_file.write_text(_STATION_FILE.format(model=workshop.model.name, **ports))
    settings = load_settings(station_file, StationSettings)
    # The last frame shows the belt alone.
    truths = {Path(row.file).name: row.defect_type or "good" for row in rows[:-1]}
    agreed = []
    with (
        embedded_broker(ports["broker_port"]),
        closing(Plc(settings.mqtt, settings.topic_root)) as plc,
        _daemon(station_file),
        closing(History(settings.state_dir)) as journal,
        suppress(KeyboardInterrupt),
    ):
        plc.wait_until_ready()
        show_page(settings.web.url)
        say(f"\n{'part':8}{'truth':12}{'verdict':22}{'score':>6}{'trigger to verdict':>21}")
        for number in itertools.count(1) if forever else range(1, len(rows) + 1):
            plc.rest(pace_s)
            verdict, elapsed_ms = plc.inspect(part := f"A{number:03}")
            result = journal.get(verdict["seq"])
            source, score = (result.overall.source, result.overall.score) if result else (None, None)
            truth = truths.get(Path(source).name, "empty belt") if source else "not seen"
            agreed.append(verdict["code"] == _expected(truth).code)
            word = next(v for v in Verdict if v.code == verdict["code"]).upper()
            word += f" ({Reason(verdict['reason']).word})" if word == "UNDECIDED" else ""
            shown = "-" if score is None else f"{score:.2f}"
            say(
                f"{part:8}{truth:12}{word:22}{shown:>6}{elapsed_ms:18.0f} ms"
                + ("" if agreed[-1] else "  <- wrong")
            )
    say(f"\n{sum(agreed)} of {len(agreed)} verdicts match the truth. Each time includes decoding a PNG file.")


def _expected(truth: str) -> Verdict:
    undecidable = dict.fromkeys(("empty belt", "not seen"), Verdict.UNDECIDED)
    return {"good": Verdict.OK, **undecidable}.get(truth, Verdict.REJECT)


def _free_port(preferred: int = 0) -> int:
    try:
        with socket.create_server(("127.0.0.1", preferred)) as listener:
            return int(listener.getsockname()[1])
    except OSError:
        if not preferred:
            raise
        return _free_port()


@contextmanager
def _daemon(station_file: Path) -> Iterator[None]:
    command = [sys.executable, "-P", "-m", "tilewatch", "run", str(station_file.absolute())]
    with (
        station_file.with_name("station.log").open("w") as log,
        subprocess.Popen(command, stderr=log) as daemon,
    ):
        try:
            yield
        finally:
            daemon.terminate()
