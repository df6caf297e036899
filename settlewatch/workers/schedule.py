"""Interval jobs that survive a step of the wall clock, which APScheduler follows."""

import logging
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Self

from apscheduler.events import EVENT_JOB_ERROR, JobExecutionEvent
from apscheduler.schedulers.background import BackgroundScheduler

_CLOCK_STEP_S = 5.0

# A pass that outlasts its interval is skipped at no cost, and errors are raised by `supervise`.
logging.getLogger("apscheduler").setLevel(logging.CRITICAL)


class Schedule:
    def __init__(self, intervals_s: Mapping[Callable[[], None], float]) -> None:
        self._error: BaseException | None = None
        self._offset_s = time.time() - time.monotonic()
        self._scheduler = BackgroundScheduler(
            timezone=UTC, job_defaults={"misfire_grace_time": None}
        )
        self._scheduler.add_listener(self._failed, EVENT_JOB_ERROR)
        for job, seconds in intervals_s.items():
            self._scheduler.add_job(
                job, "interval", seconds=seconds, next_run_time=datetime.now(UTC)
            )

    def __enter__(self) -> Self:
        self._scheduler.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._scheduler.shutdown()

    def supervise(self) -> None:
        """Raise what a job raised, and restart the timers if the clock has stepped."""
        if self._error:
            raise self._error
        offset_s = time.time() - time.monotonic()
        if abs(offset_s - self._offset_s) > _CLOCK_STEP_S:
            for job in self._scheduler.get_jobs():
                job.modify(next_run_time=datetime.now(UTC))
        self._offset_s = offset_s

    def _failed(self, event: JobExecutionEvent) -> None:
        self._error = event.exception
