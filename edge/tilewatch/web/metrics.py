"""The station's status and timings, for Prometheus."""

from collections.abc import Callable, Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tilewatch.records import Verdict
from tilewatch.records.parts import FinishedPart
from tilewatch.records.status import Severity, State, Status

_SECONDS = (0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.2, 0.5, 1, 2)
_SCORES = (0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.25, 1.5, 2, 4)
_REFUSALS = ("malformed", "oversized", "flooding", "retained", "not_allowed")
_ALARMS = ("rejects", "same_picture")
_EVENTS = {
    "stray_frames": "Frames that belonged to no part",
    "dropped_frames": "Frames that the camera numbered but did not deliver",
    "camera_losses": "Times that the camera was lost",
    "late_verdicts": "Verdicts that did not reach the broker or the registers before the deadline",
}


class Metrics(Collector):
    def __init__(self, status: Callable[[], Status]) -> None:
        self._status = status
        self._registry = registry = CollectorRegistry()
        registry.register(self)
        self._total = Histogram(
            "tilewatch_verdict_seconds", "From trigger to verdict", buckets=_SECONDS, registry=registry
        )
        self._inspect = Histogram(
            "tilewatch_inspect_seconds", "From pixels to score", buckets=_SECONDS, registry=registry
        )
        self._score = Histogram("tilewatch_score", "1 is the threshold", buckets=_SCORES, registry=registry)

    def observe(self, finished: FinishedPart) -> None:
        overall = finished.result.overall
        self._total.observe(overall.timings_ms["total"] / 1000)
        if overall.score is not None:
            self._inspect.observe(overall.timings_ms["inspect"] / 1000)
            self._score.observe(overall.score)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        counts, recording, condition = status.counts, status.recording, status.condition
        states = {state.value: state is condition.state for state in State}
        notices = [notice.severity for notice in condition.lighting]
        yield _by("state", states, GaugeMetricFamily, "state", "1 for the station's state")
        yield _by(
            "verdict", {v.value: counts[v] for v in Verdict}, CounterMetricFamily, "parts", "Parts by verdict"
        )
        refused = {why: counts[why] for why in _REFUSALS}
        yield _by("why", refused, CounterMetricFamily, "refused_messages", "Triggers and commands refused")
        severities = {severity.value: notices.count(severity) for severity in Severity}
        yield _by("severity", severities, GaugeMetricFamily, "lighting_notices", "Lighting notices in force")
        alarms = {check: any(notice.check == check for notice in condition.alarms) for check in _ALARMS}
        yield _by("check", alarms, GaugeMetricFamily, "alarm", "1 while an alarm is in force")
        for name, meaning in _EVENTS.items():
            yield CounterMetricFamily(f"tilewatch_{name}", meaning, counts[name])
        yield CounterMetricFamily("tilewatch_heartbeats", "Stands still if the loop hangs", status.heartbeat)
        yield CounterMetricFamily("tilewatch_frames_not_kept", "Frames lost to the disk", recording.not_kept)
        lost = sum(map(len, status.lost))
        yield GaugeMetricFamily("tilewatch_lost_results", "Results that the status lists as lost", lost)
        yield GaugeMetricFamily("tilewatch_unsent_results", "Results that wait for the broker", status.unsent)
        yield GaugeMetricFamily("tilewatch_recording_bytes", "Kept frames, unlabelled", recording.bytes)
        yield GaugeMetricFamily("tilewatch_labelled_frames", "Labelled frames", recording.labelled_frames)


def _by(
    label: str,
    values: dict[str, Any],
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
) -> Metric:
    family = kind(f"tilewatch_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
