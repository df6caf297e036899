"""Bring one building's grade and alarms up to date. Runs on any machine that reaches the store."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import msgspec
from msgspec import Struct

from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.domain.alarms import AlarmEvent
from settlewatch.domain.assessment import Assessment
from settlewatch.domain.journal import Entry
from settlewatch.domain.record import sweeps_of
from settlewatch.domain.status import Status, Summary
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import DAY_MS
from settlewatch.engine.monitor import Monitor
from settlewatch.engine.progress import Checkpoint, Forecasts, Progress, checkpoints_to_keep
from settlewatch.engine.timeline import forecast_key, still_ahead
from settlewatch.store.base import Row, Store
from settlewatch.store.windows import windows
from settlewatch.workers.jobs.recorder import Day, Recorder

SWEEPS_PER_JOB = 200_000  # a longer history takes several jobs, each of which is committed
_SWEEPS_PER_CHECKPOINT = 256


class GradeJob(Struct, frozen=True, kw_only=True):
    structure: Structure
    progress: Progress
    start: Checkpoint | None
    entries: list[Entry]  # those after `start`
    new_entries: frozenset[str]  # ids that the alarm machine has not had
    changed_ms: int | None  # the oldest reading or entry that is new
    forecasts: Forecasts | None  # new ones
    now_ms: int
    starting_up: bool  # senders have had no chance to send


class Graded(Struct, frozen=True, kw_only=True):
    progress: Progress
    checkpoints: list[Checkpoint]  # replace all that are newer than the job's start
    applied_entries: list[str]
    events: list[AlarmEvent]
    status: Status | None  # None while there is more to read

    @property
    def resume_ms(self) -> int | None:
        return None if self.status else self.checkpoints[-1].time_ms + 1


class Grading:
    """One job: feed the monitor from the store, and collect results and checkpoints."""

    def __init__(
        self, site: Site, job: GradeJob, write: Callable[[Sequence[Row]], None] | None
    ) -> None:
        self._site, self._job, self._write = site, job, write
        structure, start = job.structure, job.start
        self._progress = msgspec.msgpack.decode(msgspec.msgpack.encode(job.progress), type=Progress)
        self._monitor = Monitor(site, structure, job.entries, job.new_entries, job.progress, start)
        self._assessor = self._monitor.assessor
        day = msgspec.msgpack.decode(start.day, type=Day | None) if start else None
        self._recorder = Recorder(structure.id, site.zone, day)
        self._sweeps = start.sweeps if start else 0
        self._checkpoints: list[Checkpoint] = []

    def run(self, store: Store) -> Graded:
        job, progress, monitor = self._job, self._progress, self._monitor
        sweeps_before = self._sweeps
        revised = self._catch_up(store)
        if job.forecasts:
            progress.forecasts = job.forecasts
            monitor.report_forecast(job.forecasts.time_ms, job.forecasts.outlooks)
        finished = self._sweeps - sweeps_before < SWEEPS_PER_JOB
        assessment = self._to_the_present(revised) if finished else None
        if not finished and monitor.unreported:
            monitor.report(monitor.unreported)
        self._recorder.write_day(self._assessor)
        self._flush()
        monitor.save_alarms(progress)
        return Graded(
            progress=progress,
            checkpoints=self._checkpoints,
            applied_entries=monitor.applied_entries,
            events=monitor.events,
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
        # Even with no arrivals, look before calling a building silent: other programs write too.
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
        """Return the last sweep's assessment if it was only revised, and so is not yet reported."""
        job, progress = self._job, self._progress
        last: Assessment | None = None
        for cause, assessment in self._monitor.through(islice(self._read(store), SWEEPS_PER_JOB)):
            sweep = cause if isinstance(cause, Sweep) else None
            if self._write:
                self._recorder.add(assessment, cause)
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
        judged_ms = job.progress.judged_ms
        progress.forecast_key = key
        progress.judged_ms = last.time_ms if judged_ms is None else max(judged_ms, last.time_ms)
        return last if judged_ms is not None and last.time_ms <= judged_ms else None

    def _to_the_present(self, latest: Assessment | None) -> Assessment:
        """Take the entries and silences since the last sweep. No checkpoint holds them."""
        job, progress, monitor = self._job, self._progress, self._monitor
        for cause, assessment in monitor.until(job.now_ms):
            latest = assessment
            self._recorder.add(assessment, cause)
        progress.next_change_ms = monitor.next_change_ms()
        waits = job.starting_up and not monitor.unreported
        if latest and waits and latest.time_ms != progress.judged_ms:
            progress.next_change_ms = job.now_ms
        elif latest:
            monitor.report(latest)
            progress.silence_ms = latest.time_ms
        return self._assessor.at(max(job.now_ms, progress.judged_ms or 0))

    def _checkpoint(self, time_ms: int) -> None:
        day = msgspec.msgpack.encode(self._recorder.day)
        self._checkpoints.append(Checkpoint(time_ms, self._sweeps, self._assessor.save(), day))
        kept = checkpoints_to_keep([checkpoint.sweeps for checkpoint in self._checkpoints])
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
