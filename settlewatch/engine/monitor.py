"""Drive one building's assessor and alarm machine. Live workers and replay both use this."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from settlewatch.alerts.machine import AlarmMachine
from settlewatch.assess.assessor import Assessor
from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.domain.alarms import Alarm, AlarmEvent
from settlewatch.domain.assessment import Assessment, rank_of
from settlewatch.domain.journal import Entry
from settlewatch.domain.outlook import Outlook
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import DAY_MS
from settlewatch.engine.progress import Checkpoint, Progress
from settlewatch.engine.timeline import Timeline

_LATE_ALARM_WITHIN_MS = 30 * DAY_MS  # an older excursion that is over is history, not an alarm


class Monitor:
    """Turns sweeps and journal entries into assessments, and collects the alarm events.

    For late data the assessor starts in the past, at `start`. The alarm machine only moves on from
    `before`: of the time that it has already seen, it gets the worst excursion that nobody was
    told of. `new_entries` holds the ids of the entries that it has not had.
    """

    def __init__(
        self,
        site: Site,
        structure: Structure,
        entries: Iterable[Entry],
        new_entries: Collection[str],
        before: Progress,
        start: Checkpoint | None = None,
    ) -> None:
        self.assessor = Assessor(structure, site.zone, start.assessor if start else None)
        self.events: list[AlarmEvent] = []
        self.applied_entries: list[str] = []
        self.unreported: Assessment | None = None  # the worst in late data
        self._timeline = Timeline(self.assessor, entries, start.time_ms if start else None)
        self._machine = AlarmMachine(
            structure.id, structure.name or structure.id, before.machine, site.alarms
        )
        self._new_entries, self._before = new_entries, before

    def through(self, sweeps: Iterable[Sweep]) -> Iterator[tuple[Sweep | Entry | None, Assessment]]:
        """Yield each assessment with its cause, after raising and clearing alarms by it."""
        for cause, assessment in self._timeline.through(sweeps):
            self._judge(cause, assessment)
            yield cause, assessment

    def until(self, time_ms: int) -> Iterator[tuple[Sweep | Entry | None, Assessment]]:
        """Yield the entries and silences after the last sweep, and raise nothing by them."""
        for cause, assessment in self._timeline.until(time_ms):
            if isinstance(cause, Entry):
                self._apply(cause)
            yield cause, assessment

    def next_change_ms(self) -> int | None:
        """Return when something next changes with no new reading."""
        return self._timeline.next_ms()

    def report(self, assessment: Assessment) -> None:
        """Give the alarm machine this assessment, after any worse one from late data."""
        if self.unreported and rank_of(self.unreported) > rank_of(assessment):
            self.events += self._machine.assessed(self.unreported)
        self.unreported = None
        self.events += self._machine.assessed(assessment)

    def report_forecast(self, time_ms: int, outlooks: Sequence[Outlook]) -> None:
        self.events += self._machine.forecast(time_ms, outlooks)

    @property
    def open_alarms(self) -> tuple[Alarm, ...]:
        return self._machine.open

    def save_alarms(self, progress: Progress) -> None:
        progress.machine, progress.alarms = self._machine.save(), self.open_alarms
        progress.record_incidents(self.events)

    def _judge(self, cause: Sweep | Entry | None, assessment: Assessment) -> None:
        before, time_ms = self._before, assessment.time_ms
        if isinstance(cause, Entry) and not self._apply(cause):
            return
        if cause is None and before.silence_ms is not None and time_ms <= before.silence_ms:
            return
        if before.judged_ms is None or time_ms > before.judged_ms:
            self.report(assessment)
        elif (
            time_ms > before.judged_ms - _LATE_ALARM_WITHIN_MS
            and (self.unreported is None or rank_of(assessment) > rank_of(self.unreported))
            and not before.was_reported(assessment)
        ):
            self.unreported = assessment

    def _apply(self, entry: Entry) -> bool:
        """Give the alarm machine the entry if it is new; return whether it was."""
        new = entry.id in self._new_entries
        if new:
            self.applied_entries.append(entry.id)
            self.events += self._machine.act(entry)
        return new
