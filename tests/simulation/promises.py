"""What the station promises, checked against the truth as the line runs."""

from collections import Counter

from simulation.camera import STALE
from tilewatch.records import Reason, Verdict
from tilewatch.records.camera import TriggerMode
from tilewatch.records.status import State

RECOVERY_S = 10.0
_ALARM_AT = 5


def _number_of(result):
    return int(result.part.removeprefix("P"))


class Promises:
    def __init__(self, line):
        self.verdicts = Counter()
        self.destroyed = set()
        """Results that a fault has put beyond saving."""
        self.stuck_in_view = set()
        """Parts that went by unseen while another was stuck in view. Only an alarm can be asked for those."""
        self.calm_from = RECOVERY_S
        self._line, self._require = line, line.world.require
        self._given, self._seen_by_plc, self._may_return = {}, set(), set()
        self.forget_runs()

    def forget_runs(self):
        """A station that restarts counts from nothing."""
        self._rejects = self._same_picture = self._misfits = 0
        self._last_source = None

    def part_finished(self, finished):
        result, line = finished.result, self._line
        overall = result.overall
        self.verdicts[overall.reason.word if overall.reason else "ok"] += 1
        was_seen = result.seq in line.mes.results or result.seq in self._seen_by_plc
        is_new = result.seq not in self._given or (result.seq in self._may_return and not was_seen)
        self._require(is_new, "a seq came twice", result)
        if result.seq:
            self._given[result.seq] = result
        if overall.reason is Reason.FRAME_MISMATCH:
            line.world.after(1e-6, self._not_ready_with_a_misfit, line.daemon)
        if overall.verdict is Verdict.UNDECIDED:
            self._require(
                result.trigger or line.world.time < self.calm_from or overall.reason is Reason.NO_PART,
                "undecided with no fault",
                result,
            )
            return
        self._require(overall.source != STALE, "decided from stale pixels", result)
        if result.trigger:
            is_own = overall.source == str(part := _number_of(result)) or part in self.stuck_in_view
            self._require(is_own, "decided from another part's picture", result)
        self._rejects = self._rejects + 1 if overall.verdict is Verdict.REJECT else 0
        is_same = result.trigger and overall.source == self._last_source
        self._same_picture, self._last_source = self._same_picture + 1 if is_same else 1, overall.source
        if max(self._rejects, self._same_picture) >= _ALARM_AT or line.daemon.station.status.condition.alarms:
            line.world.after(1e-6, self._alarms_are_right, line.daemon)

    def plc_done(self, part, verdict):
        line = self._line
        if line.world.time > self.calm_from and line.mode is not TriggerMode.FREE:
            self._require(verdict and verdict["code"] != 3, "undecided with no fault", part, verdict)
        if verdict and verdict["seq"]:
            self._seen_by_plc.add(verdict["seq"])
        if verdict and verdict["code"] == 1:
            result = self._given.get(verdict["seq"])
            self._require(result and _number_of(result) == part, "an OK that is not in the journal", verdict)
            self._require(
                not line.plc.is_defective(part) or part in self.stuck_in_view, "a defective part passed"
            )

    def result_came(self, record):
        given = self._given.get(record["seq"])
        is_whole = given and given.to_record() == record | {"verdict_in_time": None}
        self._require(is_whole, "a result was altered, or its seq came twice", record)

    def destroy_unsent(self):
        self.destroyed |= self._given.keys() - self._line.mes.results

    def forget_unseen(self):
        """After the whole state folder is lost, nothing can know of a seq that never left it."""
        self._may_return |= self._given.keys() - self._line.mes.results - self._seen_by_plc

    def at_the_end(self):
        """Returns how many results were destroyed before the MES had them."""
        mes, sent_seq = self._line.mes, self._line.daemon.journal.sent_seq
        self._require(sent_seq >= self._line.last_seq_to_deliver, "results are blocked", sent_seq)
        missing = {seq for seq in self._given.keys() - mes.results if seq <= self._line.last_seq_to_deliver}
        self._require(missing <= self.destroyed, "a result was lost", sorted(missing - self.destroyed)[:20])
        self._require(missing <= mes.reported_lost, "a loss was not reported", missing - mes.reported_lost)
        return len(missing)

    def _alarms_are_right(self, daemon):
        raised = {alarm.check for alarm in daemon.station.status.condition.alarms}
        runs = {"rejects": self._rejects, "same_picture": self._same_picture}
        due = {check for check, run in runs.items() if run >= _ALARM_AT}
        self._require(
            raised == due or daemon is not self._line.daemon, "a wrong or missing alarm", raised, due
        )

    def _not_ready_with_a_misfit(self, daemon):
        self._misfits = self._misfits + 1 if daemon.station.status.condition.state is State.READY else 0
        self._require(self._misfits < _ALARM_AT, "ready with a model that does not fit")
