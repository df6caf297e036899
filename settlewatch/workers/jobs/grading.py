"""Bring one building's grade and alarms up to date. Runs on any machine that reaches the store."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import msgspec
from msgspec import Struct

from settlewatch.alerts.machine import AlarmMachine
from settlewatch.assess.assessor import Assessor
from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.domain.alarms import AlarmEvent
from settlewatch.domain.assessment import Assessment
from settlewatch.domain.journal import Entry
from settlewatch.domain.record import sweeps_of
from settlewatch.domain.status import Status, Summary
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import DAY_MS
from settlewatch.engine.progress import Checkpoint, Forecasts, Progress, level, worth_keeping
from settlewatch.engine.timeline import Timeline, forecast_key, still_ahead
from settlewatch.store.base import Row, Store
from settlewatch.store.windows import windows
from settlewatch.workers.jobs.recorder import Day, Recorder

SWEEPS_PER_JOB = 200_000  # a longer history takes several jobs, each of which is committed
_SWEEPS_PER_CHECKPOINT = 256
_LATE_NEWS_MS = 30 * DAY_MS  # an older excursion that is over is history, not an alarm


class GradeJob(Struct, frozen=True, kw_only=True):
    structure: Structure
    progress: Progress
    start: Checkpoint | None
    entries: list[Entry]  # those after `start`
    new_entries: frozenset[str]  # ids that the alarm machine has not had
    changed_ms: int | None  # the oldest reading or entry that is new
    forecasts: Forecasts | None  # new ones
    now_ms: int
    patient: bool  # just started: senders have had no chance to be heard


class Graded(Struct, frozen=True, kw_only=True):
    progress: Progress
    checkpoints: list[Checkpoint]  # replace all that are newer than the job's start
    acted: list[str]
    events: list[AlarmEvent]
    status: Status | None  # None while there is more to read

    @property
    def resume_ms(self) -> int | None:
        return None if self.status else self.checkpoints[-1].time_ms + 1


class Grading:
    """The assessor may start in the past, for late data; the alarm machine only moves on."""

    def __init__(
        self, site: Site, job: GradeJob, write: Callable[[Sequence[Row]], None] | None
    ) -> None:
        self._site, self._job, self._write = site, job, write
        structure, start = job.structure, job.start
        self._progress = msgspec.msgpack.decode(msgspec.msgpack.encode(job.progress), type=Progress)
        self._assessor = Assessor(structure, site.zone, start.assessor if start else None)
        self._timeline = Timeline(self._assessor, job.entries, start.time_ms if start else None)
        self._machine = AlarmMachine(
            structure.id, structure.name or structure.id, job.progress.machine, site.alarms
        )
        day = msgspec.msgpack.decode(start.day, type=Day | None) if start else None
        self._recorder = Recorder(structure.id, site.zone, day)
        self._sweeps = start.sweeps if start else 0
        self._checkpoints: list[Checkpoint] = []
        self._events: list[AlarmEvent] = []
        self._acted: list[str] = []
        self._untold: Assessment | None = None  # the worst in late data that nobody has heard of

    def run(self, store: Store) -> Graded:
        job, progress, sweeps_before = self._job, self._progress, self._sweeps
        revised = self._catch_up(store)
        if job.forecasts:
            progress.forecasts = job.forecasts
            self._events += self._machine.forecast(job.forecasts.time_ms, job.forecasts.outlooks)
        finished = self._sweeps - sweeps_before < SWEEPS_PER_JOB
        assessment = self._to_the_present(revised) if finished else None
        if not finished and self._untold:
            self._events += self._machine.assessed(self._untold)
        self._recorder.write_day(self._assessor)
        self._flush()
        progress.machine, progress.alarms = self._machine.save(), self._machine.open
        progress.remember(self._events)
        return Graded(
            progress=progress,
            checkpoints=self._checkpoints,
            acted=self._acted,
            events=self._events,
            status=self._status(assessment) if assessment else None,
        )

    def _status(self, assessment: Assessment) -> Status:
        forecasts = self._progress.forecasts
        if forecasts.request < self._progress.oldest_valid_request:
            forecasts = Forecasts()
        status = Status(
            assessment=assessment,
            alarms=self._progress.alarms,
            outlooks=still_ahead(forecasts.outlooks, assessment),
            grade_outlooks=forecasts.grade_outlooks,
            track_record=forecasts.track_record,
        )
        self._progress.summary = summary_of(status)
        return status

    def _read(self, store: Store) -> Iterator[Sweep]:
        job = self._job
        # Even with no news, look before calling a building silent: other programs write too.
        if job.changed_ms is None and job.forecasts:
            return
        start_ms = job.start.time_ms + 1 if job.start else None
        for record in windows(store, job.structure.id, start_ms, None, job.now_ms):
            self._flush()
            for sweep in sweeps_of(job.structure.id, record):
                if self._write:
                    self._recorder.before(sweep.time_ms, self._assessor)
                yield sweep

    def _catch_up(self, store: Store) -> Assessment | None:
        """Returns the last sweep's assessment if it was only revised, and so is not yet told."""
        job, progress = self._job, self._progress
        last: Assessment | None = None
        for cause, assessment in self._timeline.through(islice(self._read(store), SWEEPS_PER_JOB)):
            sweep = cause if isinstance(cause, Sweep) else None
            if self._write:
                self._recorder.add(assessment, cause)
            self._judge(cause, assessment)
            if sweep:
                last = assessment
                self._sweeps += 1
                if self._sweeps % _SWEEPS_PER_CHECKPOINT == 0:
                    self._checkpoint(sweep.time_ms)
        if last is None:
            return None
        if self._sweeps % _SWEEPS_PER_CHECKPOINT:
            self._checkpoint(last.time_ms)
        every_ms = self._site.schedule.forecast.ms
        key = forecast_key(last, every_ms, self._site.zone, progress.forecast_key)
        rewritten = (job.changed_ms or last.time_ms) < progress.forecasts.time_ms - DAY_MS
        progress.forecast_request += key != progress.forecast_key or rewritten
        if progress.forecast_key and key[1:] != progress.forecast_key[1:]:
            progress.oldest_valid_request = progress.forecast_request
        told_ms = job.progress.judged_ms
        progress.forecast_key = key
        progress.judged_ms = last.time_ms if told_ms is None else max(told_ms, last.time_ms)
        return last if told_ms is not None and last.time_ms <= told_ms else None

    def _judge(self, cause: Sweep | Entry | None, assessment: Assessment) -> None:
        before = self._job.progress
        if isinstance(cause, Entry):
            if not self._act(cause):
                return
        elif cause is None and assessment.time_ms <= (before.silence_ms or 0):
            return
        if before.judged_ms is None or assessment.time_ms > before.judged_ms:
            self._tell(assessment)
        elif (
            assessment.time_ms > before.judged_ms - _LATE_NEWS_MS
            and (self._untold is None or level(assessment) > level(self._untold))
            and not before.was_told(assessment)
        ):
            self._untold = assessment

    def _act(self, entry: Entry) -> bool:
        new = entry.id in self._job.new_entries
        if new:
            self._acted.append(entry.id)
            self._events += self._machine.act(entry)
        return new

    def _tell(self, assessment: Assessment) -> None:
        if self._untold and level(self._untold) > level(assessment):
            self._events += self._machine.assessed(self._untold)
        self._untold = None
        self._events += self._machine.assessed(assessment)

    def _to_the_present(self, latest: Assessment | None) -> Assessment:
        """Entries and silences since the last sweep. The checkpoints hold none of them."""
        job, progress = self._job, self._progress
        for cause, assessment in self._timeline.until(job.now_ms):
            latest = assessment
            if isinstance(cause, Entry):
                self._act(cause)
            self._recorder.add(assessment, cause)
        progress.wake_ms = self._timeline.next_ms()
        if latest and job.patient and latest.time_ms != progress.judged_ms and not self._untold:
            progress.wake_ms = job.now_ms
        elif latest:
            self._tell(latest)
            progress.silence_ms = latest.time_ms
        return self._assessor.at(max(job.now_ms, progress.judged_ms or 0))

    def _checkpoint(self, time_ms: int) -> None:
        day = msgspec.msgpack.encode(self._recorder.day)
        self._checkpoints.append(Checkpoint(time_ms, self._sweeps, self._assessor.save(), day))
        kept = worth_keeping([checkpoint.sweeps for checkpoint in self._checkpoints])
        self._checkpoints = [c for c in self._checkpoints if c.sweeps in kept]

    def _flush(self) -> None:
        if self._write:
            self._write(self._recorder.rows)
        self._recorder.rows = []


def summary_of(status: Status) -> Summary:
    assessment = status.assessment
    limits_ms = [
        outlook.origin_ms + round(ahead.days * DAY_MS)
        for outlook in status.outlooks
        for ahead in outlook.to_limits
        if ahead.days is not None
    ]
    return Summary(
        id=assessment.structure,
        grade=assessment.grade,
        trigger=assessment.trigger,
        data=assessment.data,
        governing=assessment.governing,
        reading_ms=assessment.reading_ms,
        fresh_until_ms=assessment.fresh_until_ms,
        limit_ms=min(limits_ms, default=None),
        open_alarms=len(status.alarms),
        unacknowledged=sum(alarm.acknowledged_by is None for alarm in status.alarms),
    )
