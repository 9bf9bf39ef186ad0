"""Journals finished parts, then tells the PLC, and notes whether each verdict left in time."""

from collections.abc import Sequence
from dataclasses import replace

from tilewatch.core.parts import Part
from tilewatch.core.ports import Clock, Journal, Plant
from tilewatch.core.settings import Duties
from tilewatch.records import FrameResult, ModelId, Reason
from tilewatch.records.parts import FinishedPart, PartResult
from tilewatch.records.plant import Acknowledged, Ticket


class Verdicts:
    def __init__(self, journal: Journal, plc: Plant, clock: Clock, duties: Duties) -> None:
        self.problem: str | None = None
        self.late = 0
        self._journal, self._plc, self._clock, self._duties = journal, plc, clock, duties
        self._deadline_s = duties.timing.deadline_s
        self._unconfirmed: dict[Ticket, tuple[PartResult, float]] = {}
        self._confirmed: list[PartResult] = []

    @property
    def settled_seq(self) -> int:
        """Results up to here are complete, and may go to the MES."""
        unsettled = [*(result for result, _ in self._unconfirmed.values()), *self._confirmed]
        return min((result.seq - 1 for result in unsettled if result.seq), default=self._journal.last_seq)

    def give(self, parts: Sequence[Part], product: str, model: ModelId | None) -> list[FinishedPart]:
        """One commit serves all the parts. A part that the journal does not take is undecided, with seq 0."""
        time = self._clock.utc()
        results = [self._result(part, part.judgement(time), product, model, time) for part in parts]
        results = self._journal.append(results)
        for part in parts[len(results) :]:
            refusal = FrameResult.undecided(Reason.JOURNAL, self._journal.problem or "", time=time)
            results.append(self._result(part, refusal, product, model, time))
        for part, result in zip(parts, results, strict=True):
            self._tell_plc(result, part.started + self._deadline_s)
        return [FinishedPart(result, part.pictures()) for part, result in zip(parts, results, strict=True)]

    def acknowledged(self, answer: Acknowledged) -> None:
        if answer.ticket in self._unconfirmed:
            result, deadline = self._unconfirmed.pop(answer.ticket)
            self._confirm(result, answer.at <= deadline and not answer.refusal)
            self.problem = answer.refusal

    def settle(self) -> None:
        """Write down what has become known about verdicts."""
        now = self._clock.now()
        for ticket, (result, deadline) in list(self._unconfirmed.items()):
            if now > deadline:
                del self._unconfirmed[ticket]
                self._confirm(result, False)
        if self._confirmed:
            self._journal.amend(self._confirmed)
            self._confirmed = []

    def _tell_plc(self, result: PartResult, deadline: float) -> None:
        ticket = self._plc.answer(result, deadline) if self._clock.now() < deadline else None
        if ticket is None:
            self._confirm(result, False)
        else:
            self._unconfirmed[ticket] = result, deadline

    def _confirm(self, result: PartResult, in_time: bool) -> None:
        self.late += not in_time
        if result.seq:
            self._confirmed.append(replace(result, verdict_in_time=in_time))

    def _result(
        self, part: Part, found: FrameResult, product: str, model: ModelId | None, time: str
    ) -> PartResult:
        moments = {"frame": part.frames[-1].delivered} if part.frames else {}
        moments["total"] = self._clock.now()
        since_trigger_ms = {name: round(1000 * (at - part.started), 2) for name, at in moments.items()}
        overall = replace(
            found,
            source=part.frames[0].source if part.frames else None,
            model=found.model or model,
            time=time,
            timings_ms=found.timings_ms | since_trigger_ms,
        )
        return PartResult(overall, part.trigger, self._duties.station, product, self._duties.replay)
