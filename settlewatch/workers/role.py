"""The workers role: grade, forecast and raise alarms on a schedule."""

import fcntl
import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import IO

import msgspec

from settlewatch.alerts.delivery import Heartbeat
from settlewatch.config.site import Site
from settlewatch.domain.alarms import Alarm
from settlewatch.domain.errors import SettlewatchError
from settlewatch.domain.health import Health, HealthReport
from settlewatch.domain.status import SiteStatus, Summary, never_graded
from settlewatch.domain.text import Text
from settlewatch.domain.times import SECOND_MS, now_ms
from settlewatch.i18n.english import in_english, message_of
from settlewatch.ingest.mqtt.publisher import Publisher
from settlewatch.store.base import Store, StoreError
from settlewatch.store.documents import read_health_reports, write_site_status
from settlewatch.store.results.alarms import health_row
from settlewatch.workers.announcer import Announcer
from settlewatch.workers.dispatcher import Dispatcher
from settlewatch.workers.features import reasons_off
from settlewatch.workers.jobs.pool import Pool
from settlewatch.workers.schedule import Schedule
from settlewatch.workers.state.file import StateFile
from settlewatch.workers.system import judge_system, latest_reports, system_machine

log = logging.getLogger(__name__)

# Issues the reports that are due at a time. Yields each message's title, body, file and channels.
type ReportWriter = Callable[[Site, Store, int], Iterable[tuple[str, str, Path, tuple[str, ...]]]]

_START_GRACE_S = 15.0  # time for senders to send before their silence counts
_STATUS_MS = 30 * SECOND_MS
_STALL_S = 120.0


def claim_data_dir(site: Site) -> IO[str]:
    """Two sets of workers would send every alarm twice. The claim ends when the file is closed."""
    site.data_dir.mkdir(parents=True, exist_ok=True)
    lock = (site.data_dir / "workers.lock").open("w")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise SettlewatchError(
            f"Workers are already running on {site.data_dir}. Stop them first, "
            "or give each site its own data_dir."
        ) from None
    return lock


class Workers:
    """After an unexpected error `run` raises; a new instance goes on from what was committed."""

    def __init__(
        self, site: Site, store: Store, health: Health, pool: Pool, write_due_reports: ReportWriter
    ) -> None:
        self._site, self._store, self._health, self._pool = site, store, health, pool
        self._write_due_reports = write_due_reports
        self._lock = threading.Lock()
        self._started_s = time.monotonic()
        self._reports: dict[str, HealthReport] = {}
        self._written = 0, b""
        self._heartbeat = Heartbeat(site, health)

    def run(self, stop: threading.Event) -> None:
        site = self._site
        with ExitStack() as stack:
            self._state = stack.enter_context(closing(StateFile(site)))
            publisher = stack.enter_context(Publisher(site, "workers")) if site.mqtt else None
            self._announcer = Announcer(site, self._state, publisher)
            self._system = system_machine(site, self._state)
            self._dispatcher = Dispatcher(
                site, self._store, self._state, self._pool, self._health, self._announcer.announce
            )
            stack.callback(self._mark_stopped)
            schedule = stack.enter_context(Schedule(self._jobs()))
            while not stop.is_set():
                schedule.supervise()
                self._advance(stop)

    def _jobs(self) -> dict[Callable[[], None], float]:
        assess_s = self._site.schedule.assess.seconds
        upkeep_s = min(60.0, 6 * assess_s)
        jobs = {self._assess: assess_s, self._record_health: upkeep_s}
        return jobs | ({self._write_reports: upkeep_s} if self._site.reports else {})

    def _advance(self, stop: threading.Event) -> None:
        self._health.beat("dispatch", _STALL_S)
        with self._lock:
            futures = self._dispatcher.futures
            self._dispatcher.advance(now_ms(), starting_up=self._starting_up)
            if any(future.done() for future in futures):
                self._forward_events()
            futures = self._dispatcher.futures
        if futures:
            wait(futures, 0.1, FIRST_COMPLETED)
        else:
            stop.wait(0.1)

    @property
    def _starting_up(self) -> bool:
        return time.monotonic() - self._started_s < _START_GRACE_S

    def _assess(self) -> None:
        self._health.beat("assess", _STALL_S + self._site.schedule.assess.seconds)
        with self._lock:
            reached = self._find_work()
            self._dispatcher.advance(now_ms(), starting_up=self._starting_up)
            self._follow_up()
            self._forward_events()
            if reached:
                self._write_site_status()
                self._heartbeat.ping()

    def _find_work(self) -> bool:
        """Return whether the store works. However it fails, that is one alarm."""
        problem = self._dispatcher.store_problem
        try:
            self._dispatcher.find_work(now_ms())
            self._reports = read_health_reports(self._store)
        except StoreError as error:
            problem = Text.of("detail.nothing_graded", error=error.text)
        if problem:
            log.warning("%s", in_english(problem))
            self._health.fail("store", problem)
        else:
            self._health.recover("store")
        return not problem

    def _all_reports(self) -> list[HealthReport]:
        others = latest_reports(self._site, self._reports, now_ms())
        return [r for r in others if r.sender != self._health.sender] + [self._health.report()]

    def _follow_up(self) -> None:
        buildings, time_ms = self._dispatcher.buildings, now_ms()
        entries, buildings.site_entries = buildings.site_entries, []
        events = judge_system(self._system, self._all_reports(), entries, time_ms)
        with self._state.transaction():
            if (saved := self._system.save()) != self._state.get("system"):
                self._state.set("system", saved)
            self._state.add_applied_entries([entry.id for entry in entries])
            self._announcer.announce("", events, self._system.open, time_ms)
            # Until the first results are in, an acknowledgement may be waiting in the journal.
            if not self._starting_up:
                self._announcer.messages.follow_up(self._open_alarms(), time_ms, self._summaries())

    def _summaries(self) -> Iterator[Summary]:
        for building in self._dispatcher.buildings.by_id.values():
            yield building.progress.summary or never_graded(building.structure.id)

    def _open_alarms(self) -> list[Alarm]:
        buildings = self._dispatcher.buildings.by_id.values()
        return [*self._system.open, *(a for each in buildings for a in each.progress.alarms)]

    def _forward_events(self) -> None:
        self._announcer.publish_events()
        self._announcer.publish_urgent(self._open_alarms())
        with suppress(StoreError):  # they stay queued, and the next pass reports the fault
            self._announcer.store_events(self._store)

    def _write_site_status(self, *, running: bool = True) -> None:
        time_ms = now_ms()
        alarms = msgspec.json.encode(self._system.open)
        if running and alarms == self._written[1] and 0 <= time_ms - self._written[0] < _STATUS_MS:
            return
        fresh_for_ms = 3 * max(_STATUS_MS, self._site.schedule.assess.ms) if running else 0
        status = SiteStatus(
            time_ms=time_ms,
            fresh_until_ms=time_ms + fresh_for_ms,
            alarms=self._system.open,
            off=reasons_off(self._site),
        )
        with suppress(StoreError):
            write_site_status(self._store, status)
            self._written = time_ms, alarms

    def _record_health(self) -> None:
        with suppress(StoreError):
            self._store.write_rows([health_row(report) for report in self._all_reports()])

    def _write_reports(self) -> None:
        """A report that fails has its own alarm, and never stops the grading."""
        if self._starting_up:
            return
        try:
            messages = self._write_due_reports(self._site, self._store, now_ms())
            for title, body, path, channels in messages:
                with self._lock, self._state.transaction():
                    self._announcer.messages.send_file(title, body, path, now_ms(), channels)
        except Exception as error:
            log.exception("A scheduled report failed")
            self._health.fail("report", Text.of("detail.report", error=message_of(error)))
        else:
            self._health.recover("report")

    def _mark_stopped(self) -> None:
        with self._lock:
            if self._written[0]:
                self._write_site_status(running=False)
