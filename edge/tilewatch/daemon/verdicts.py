"""Journals finished parts, then tells the PLC, and notes whether each verdict left in time."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tilewatch.daemon.handshake import Part
from tilewatch.plant.mqtt.link import Acknowledged, Link, Ticket
from tilewatch.plant.mqtt.messages import encode_verdict
from tilewatch.records import FrameResult, ModelId, Reason
from tilewatch.records.review import FinishedPart, Record
from tilewatch.storage.journal import Journal


class Verdicts:
    def __init__(self, journal: Journal, link: Link, deadline_s: float, marks: dict[str, Any]) -> None:
        """`marks` are the fields that every record of this station carries."""
        self.problem: str | None = None
        self.late = 0
        self._journal, self._link, self._deadline_s, self._marks = journal, link, deadline_s, marks
        self._unconfirmed: dict[Ticket, tuple[int, float]] = {}
        self._in_time: dict[int, bool] = {}

    @property
    def settled_seq(self) -> int:
        """Records up to here are complete, and may go to the MES."""
        open_seqs = [*(seq for seq, _ in self._unconfirmed.values()), *self._in_time]
        return min(filter(None, open_seqs), default=self._journal.last_seq + 1) - 1

    def give(self, parts: Sequence[Part], product: str, model: ModelId | None) -> list[FinishedPart]:
        """One commit serves all the parts. A part that the journal does not take is undecided, with seq 0."""
        results = [part.result() for part in parts]
        records = [self._record(*pair, product, model) for pair in zip(parts, results, strict=True)]
        journalled = self._journal.append(records)
        outcomes = []
        for index, (part, result, record) in enumerate(zip(parts, results, records, strict=True)):
            if index >= journalled:
                result = FrameResult.undecided(Reason.JOURNAL, self._journal.problem or "")
                record = self._record(part, result, product, model) | {"seq": 0}
            self._publish(part, result, record["seq"])
            pixels = part.frame.pixels if part.frame else None
            outcomes.append(FinishedPart(record, pixels, result.heatmap, part.model_file))
        return outcomes

    def acknowledged(self, answer: Acknowledged) -> None:
        if answer.ticket in self._unconfirmed:
            seq, deadline = self._unconfirmed.pop(answer.ticket)
            self._note(seq, answer.at <= deadline and not answer.refusal)
            self.problem = (
                answer.refusal and f"The broker refuses verdicts ({answer.refusal}). Check its ACL."
            )

    def settle(self) -> None:
        """Write down what has become known about verdicts."""
        now = time.monotonic()
        for ticket, (seq, deadline) in list(self._unconfirmed.items()):
            if now > deadline:
                del self._unconfirmed[ticket]
                self._note(seq, False)
        if self._in_time:
            self._journal.note_verdicts(self._in_time)
            self._in_time.clear()

    def _publish(self, part: Part, result: FrameResult, seq: int) -> None:
        deadline, payload = part.started + self._deadline_s, encode_verdict(result, seq, part.trigger)
        in_time = time.monotonic() < deadline
        if in_time and (
            ticket := self._link.publish("verdict", payload, expiry_s=math.ceil(self._deadline_s))
        ):
            self._unconfirmed[ticket] = seq, deadline
        else:
            self._note(seq, False)

    def _note(self, seq: int, in_time: bool) -> None:
        self.late += not in_time
        if seq:
            self._in_time[seq] = in_time

    def _record(self, part: Part, result: FrameResult, product: str, model: ModelId | None) -> Record:
        moments = ({"frame": part.frame.delivered} if part.frame else {}) | {"total": time.monotonic()}
        result = replace(
            result,
            part=part.trigger.part if part.trigger else None,
            source=part.frame.source if part.frame else None,
            model=result.model or model,
            timings_ms=result.timings_ms
            | {name: round(1000 * (at - part.started), 2) for name, at in moments.items()},
        )
        extra = {"n": part.trigger.n if part.trigger else None, "product": product, "verdict_in_time": None}
        return result.to_record() | extra | self._marks
