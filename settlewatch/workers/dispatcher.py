"""Hand buildings' jobs to the pool, and commit each result together with its messages."""

import logging
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from settlewatch.config.site import Site
from settlewatch.domain.alarms import Alarm, AlarmEvent
from settlewatch.domain.health import Health
from settlewatch.domain.text import Text
from settlewatch.domain.times import DAY_MS
from settlewatch.i18n.english import error_text, in_english
from settlewatch.store.base import Store
from settlewatch.store.schema import Field
from settlewatch.workers.jobs.batches import Batch, Failure, Job, run_in_worker, site_for_jobs
from settlewatch.workers.jobs.forecasting import ForecastJob
from settlewatch.workers.jobs.grading import Graded, GradeJob
from settlewatch.workers.jobs.pool import Pool
from settlewatch.workers.state.buildings import Building, Buildings, earliest
from settlewatch.workers.state.file import StateFile
from settlewatch.workers.state.settings import change_entry

log = logging.getLogger(__name__)

type Announce = Callable[[str, list[AlarmEvent], Sequence[Alarm], int], None]

_GRADES_PER_BATCH = 25
_FORECASTS_PER_BATCH = 5
_LONG_REBUILD_MS = 14 * DAY_MS
_TIME_LIMIT_S = {False: 120.0, True: 3600.0}  # by whether the batch is slow
_LONGEST_RETRY_S = 300.0


@dataclass
class _RunningBatch:
    jobs: Sequence[Job]
    deadline_s: float


@dataclass
class _Retry:
    failures: int = 0
    due_s: float = 0.0


# A building and whether the work is its forecast: one of each may run at a time.
type _Key = tuple[str, bool]
_Queue = OrderedDict[str, Building]


def _key(job: Job) -> _Key:
    return job.structure.id, isinstance(job, ForecastJob)


class Dispatcher:
    """Not thread-safe: the caller holds a lock."""

    def __init__(
        self,
        site: Site,
        store: Store,
        state: StateFile,
        pool: Pool,
        health: Health,
        announce: Announce,
    ) -> None:
        self.buildings = Buildings(site, state)
        self.store_problem: Text | None = None  # as the pool's workers last found it
        self._site, self._store, self._state = site_for_jobs(site), store, state
        self._pool, self._health, self._announce = pool, health, announce
        self._to_grade = {False: _Queue(), True: _Queue()}  # by whether the work is slow
        self._to_forecast = _Queue()
        self._running: dict[Future[Batch], _RunningBatch] = {}
        self._busy: set[_Key] = set()
        self._retries: dict[_Key, _Retry] = {}
        self._unsaved = set(self.buildings.by_id)

    @property
    def futures(self) -> list[Future[Batch]]:
        return list(self._running)

    def find_work(self, now_ms: int) -> None:
        """Find the work that waits. The cursor moves only together with the note of that work."""
        buildings = self.buildings.by_id
        if changed := [b for b in buildings.values() if b.settings_changes]:
            self._store.append_entries(
                [change_entry(b.structure.id, b.settings_changes, now_ms) for b in changed]
            )
        for building in changed:
            building.settings_changes = ""
        self._unsaved |= self.buildings.read_arrivals(self._store)
        with self._state.transaction():
            for name in self._unsaved:
                self._save(buildings[name])
            self._state.set("cursor", self.buildings.cursor or "")
            self._state.set("cache", self.buildings.cache_key)
        self._unsaved = set()
        for building in buildings.values():
            self._enqueue(building, now_ms, grade=building.needs_grading(now_ms))
        self._health.gauge(Field.BUILDINGS_WAITING, sum(map(len, self._to_grade.values())))
        self._health.gauge("forecasts_waiting", len(self._to_forecast))

    def advance(self, now_ms: int, *, starting_up: bool = False) -> None:
        """Commit what has finished, and start what fits."""
        for future, running in list(self._running.items()):
            overdue = time.monotonic() > running.deadline_s
            if future.done() or overdue:
                del self._running[future]
                self._busy -= set(map(_key, running.jobs))
                self._finish(running.jobs, self._outcome(future, running), now_ms)
        self._start_grades(now_ms, starting_up)
        self._start_forecasts()

    def _enqueue(self, building: Building, now_ms: int, *, grade: bool) -> None:
        name = building.structure.id
        if grade and self._free((name, False)):
            slow = self._is_slow(building, now_ms)
            self._to_grade[not slow].pop(name, None)
            self._to_grade[slow][name] = building
        if building.needs_forecast() and not building.has_backlog and self._free((name, True)):
            self._to_forecast[name] = building

    def _free(self, key: _Key) -> bool:
        retry = self._retries.get(key)
        return key not in self._busy and not (retry and retry.due_s > time.monotonic())

    def _is_slow(self, building: Building, now_ms: int) -> bool:
        """Long rebuilds, and buildings that have failed, run alone and never in the last slot."""
        long = building.changed_ms is not None and building.changed_ms < now_ms - _LONG_REBUILD_MS
        return long or building.has_backlog or (building.structure.id, False) in self._retries

    def _start_grades(self, now_ms: int, starting_up: bool) -> None:
        for slow, size in ((False, _GRADES_PER_BATCH), (True, 1)):
            waiting = self._to_grade[slow]
            while waiting and self._pool.has_room(slow=slow):
                jobs: list[Job] = []
                while waiting and len(jobs) < size:
                    name, building = waiting.popitem(last=False)
                    job = self.buildings.job(building, now_ms, starting_up=starting_up)
                    if not slow and self._is_slow(building, now_ms):  # damaged checkpoints
                        self._to_grade[True][name] = building
                    else:
                        jobs.append(job)
                if jobs:
                    self._start(jobs, slow)

    def _start_forecasts(self) -> None:
        while self._to_forecast and self._pool.has_room(slow=True):
            jobs: list[Job] = []
            while self._to_forecast and len(jobs) < _FORECASTS_PER_BATCH:
                name, building = self._to_forecast.popitem(last=False)
                if head := self.buildings.latest_checkpoint(building):
                    jobs.append(self.buildings.forecast_job(building, head))
                if (name, True) in self._retries:
                    break
            if jobs:
                self._start(jobs, True)

    def _start(self, jobs: Sequence[Job], slow: bool) -> None:
        future = self._pool.submit(run_in_worker, self._site, jobs, slow=slow)
        self._running[future] = _RunningBatch(jobs, time.monotonic() + _TIME_LIMIT_S[slow])
        self._busy |= set(map(_key, jobs))

    def _outcome(self, future: Future[Batch], running: _RunningBatch) -> Batch:
        if not future.done():
            self._pool.stop(future)
            reason = Text("detail.job_too_long")
        elif future.cancelled():
            reason = Text("detail.job_stopped")
        elif error := future.exception():
            reason = Text.of("detail.worker_failed", error=error_text(error))
        else:
            return future.result()
        return Batch([Failure(reason)] * len(running.jobs))

    def _finish(self, jobs: Sequence[Job], batch: Batch, now_ms: int) -> None:
        unread = (r.reason for r in batch.results if isinstance(r, Failure) and r.store_down)
        if reason := next(unread, None):
            self.store_problem = Text.of("detail.store_unreadable", error=reason)
        elif batch.write_error:
            self.store_problem = Text.of("detail.results_not_stored", error=batch.write_error)
        elif any(isinstance(result, Graded) for result in batch.results):
            self.store_problem = None
        buildings = [self.buildings.by_id[job.structure.id] for job in jobs]
        with self._state.transaction():
            for building, job, result in zip(buildings, jobs, batch.results, strict=True):
                if isinstance(result, Failure):
                    self._fail(job, result)
                    if isinstance(job, GradeJob) and job.forecasts and not result.store_down:
                        building.new_forecasts = None  # a bad forecast must never block a grade
                    continue
                if self._retries.pop(_key(job), None):
                    self._health.recover(_cause(_key(job)))
                if not isinstance(result, Graded):
                    building.new_forecasts = result
                elif isinstance(job, GradeJob):
                    self._commit(building, job, result, now_ms, stored=not batch.write_error)
        for building, result in zip(buildings, batch.results, strict=True):
            # New readings wait for the next pass, so that a fast bus is graded at the set pace.
            if not isinstance(result, Failure):
                only_forecasts = building.new_forecasts is not None and building.changed_ms is None
                self._enqueue(building, now_ms, grade=only_forecasts)

    def _commit(
        self, building: Building, job: GradeJob, graded: Graded, now_ms: int, *, stored: bool
    ) -> None:
        name = building.structure.id
        building.progress, building.has_backlog = graded.progress, graded.status is None
        building.new_entries -= set(graded.applied_entries)
        if stored:  # otherwise the same stretch is done again, to store its results
            building.changed_ms = earliest(building.changed_since_job_ms, graded.resume_ms)
        if building.new_forecasts is job.forecasts:
            building.new_forecasts = None
        if job.changed_ms is not None or graded.checkpoints:
            self._state.replace_checkpoints(name, job.start, graded.checkpoints)
        self._state.add_applied_entries(graded.applied_entries)
        self._save(building)
        self._announce(name, graded.events, graded.progress.alarms, now_ms)
        self._health.count("gradings")

    def _save(self, building: Building) -> None:
        self._state.save(
            building.structure.id, building.settings, building.changed_ms, building.progress
        )

    def _fail(self, job: Job, failure: Failure) -> None:
        if failure.store_down:
            return  # the site's fault, not the building's
        key = _key(job)
        retry = self._retries.setdefault(key, _Retry())
        retry.failures += 1
        retry.due_s = time.monotonic() + min(2 ** min(retry.failures, 10) - 2, _LONGEST_RETRY_S)
        name, is_forecast = key
        text = Text.of(
            "detail.not_forecast" if is_forecast else "detail.not_graded",
            structure=name,
            reason=failure.reason,
        )
        log.warning("%s", in_english(text))
        if retry.failures == 2 and isinstance(job, GradeJob):  # once may be a worker's death
            self.buildings.rebuild_after(job)
        if retry.failures > 1:
            self._health.fail(_cause(key), Text.of("detail.see_log", problem=text))


def _cause(key: _Key) -> str:
    return f"{'forecasting' if key[1] else 'grading'}:{key[0]}"
