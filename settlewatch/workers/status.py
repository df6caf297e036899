"""The current state of a site, whether or not the service is running."""

from contextlib import closing
from dataclasses import dataclass

from msgspec import structs

from settlewatch.config.site import Site
from settlewatch.domain import times
from settlewatch.domain.alarms import AlarmEvent
from settlewatch.domain.errors import SettlewatchError
from settlewatch.domain.status import SiteStatus, Status
from settlewatch.engine.progress import Checkpoint, Forecasts
from settlewatch.i18n.english import in_english
from settlewatch.store.base import Store, StoreError
from settlewatch.store.documents import read_health_reports, read_site_status, read_statuses
from settlewatch.store.results.alarms import write_alarm_events
from settlewatch.workers.features import extras_off, off_in_english
from settlewatch.workers.jobs.batches import Failure, run_batch
from settlewatch.workers.jobs.grading import Graded, GradeJob
from settlewatch.workers.state.buildings import Building, Buildings
from settlewatch.workers.state.file import StateFile
from settlewatch.workers.system import judge_system, latest_reports, system_machine


@dataclass(frozen=True)
class Current:
    structures: dict[str, Status]
    site: SiteStatus
    running: bool  # whether workers are at work on the store


def current(site: Site, store: Store, now_ms: int | None = None) -> Current:
    """Changes nothing. What the workers have not yet seen is graded here and now."""
    return _pass(site, store, now_ms or times.now_ms(), write=False)


def refresh(site: Site, store: Store) -> None:
    """Bring the stored results up to date, unless workers are doing so. Notifies no one."""
    if not _running(read_site_status(store), times.now_ms()):
        catch_up(site, store)


def catch_up(site: Site, store: Store, now_ms: int | None = None) -> Current:
    """One whole pass that stores its results. Alarms remain for the workers to send."""
    return _pass(site, store, now_ms or times.now_ms(), write=True)


def _running(status: SiteStatus | None, now_ms: int) -> bool:
    return status is not None and now_ms < status.fresh_until_ms


def _pass(site: Site, store: Store, now_ms: int, *, write: bool) -> Current:
    site_status = read_site_status(store)
    running = _running(site_status, now_ms)
    with closing(StateFile(site, read_only=True)) as state:
        # Workers on another machine hold the alarm state, and say what it is.
        remote = _stored(store, now_ms) if running and not state.existed else {}
        buildings = Buildings(site, state)
        buildings.read_arrivals(store)
        grading = _InProcessGrading(site, store, buildings, now_ms, write)
        structures = {
            name: remote.get(name) or grading.status(building)
            for name, building in buildings.by_id.items()
        }
        if site_status is None or not running:
            machine = system_machine(site, state)
            reports = latest_reports(site, read_health_reports(store), now_ms)
            judge_system(machine, reports, buildings.site_entries, now_ms)
            site_status = SiteStatus(
                time_ms=now_ms, fresh_until_ms=now_ms, alarms=machine.open, off=extras_off()
            )
    off = off_in_english(site_status.off)
    return Current(structures, structs.replace(site_status, off=off), running)


def _stored(store: Store, now_ms: int) -> dict[str, Status]:
    """The workers' documents, as far as they are still fresh."""
    return {
        name: status
        for name, status in read_statuses(store).items()
        if status.assessment.data == "unknown" or now_ms <= (status.assessment.fresh_until_ms or 0)
    }


@dataclass
class _InProcessGrading:
    site: Site
    store: Store
    buildings: Buildings
    now_ms: int
    write: bool

    def status(self, building: Building) -> Status:
        job, events = self.buildings.job(building, self.now_ms), list[AlarmEvent]()
        result = self._grade(job)
        if isinstance(result, Failure) and self.buildings.rebuild_after(job):
            job = self.buildings.job(building, self.now_ms)
            result = self._grade(job)
        while isinstance(graded := result, Graded):
            building.progress = graded.progress
            # A forecast's alarm is not stored, since its time would differ at each call.
            events += (event for event in graded.events if event.kind != "forecast")
            head = graded.checkpoints[-1] if graded.checkpoints else job.start
            if head is None or (graded.status and not building.needs_forecast()):
                break
            job = structs.replace(
                job,
                progress=graded.progress,
                start=head,
                entries=[entry for entry in job.entries if entry.time_ms > head.time_ms],
                new_entries=job.new_entries - set(graded.applied_entries),
                changed_ms=graded.resume_ms,
                forecasts=self._forecasts(building, head) if graded.status else None,
            )
            result = self._grade(job)
        else:
            reason = in_english(graded.reason)
            raise SettlewatchError(f"{job.structure.id} could not be graded: {reason}")
        if self.write:
            write_alarm_events(self.store, events, self.site.site.language)
        assert graded.status
        return graded.status

    def _forecasts(self, building: Building, head: Checkpoint) -> Forecasts:
        """A forecast that fails is left out: the grade matters more."""
        job = self.buildings.forecast_job(building, head)
        (result,) = run_batch(self.site, self.store, [job], write=self.write).results
        return result if isinstance(result, Forecasts) else Forecasts(job.request, head.time_ms)

    def _grade(self, job: GradeJob) -> Graded | Failure:
        batch = run_batch(self.site, self.store, [job], write=self.write)
        (result,) = batch.results
        if batch.write_error:
            raise StoreError(batch.write_error)
        assert not isinstance(result, Forecasts)
        return result
