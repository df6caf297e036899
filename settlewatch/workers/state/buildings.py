"""Which buildings have work waiting, and the job that each needs."""

import logging
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from urllib.parse import urlsplit

import msgspec

from settlewatch.assess.assessor import STATE_VERSION
from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.domain.errors import SettlewatchError
from settlewatch.domain.journal import Entry
from settlewatch.engine.progress import Checkpoint, Forecasts, Progress
from settlewatch.store.base import Store
from settlewatch.workers.jobs.forecasting import ForecastJob
from settlewatch.workers.jobs.grading import GradeJob
from settlewatch.workers.state.file import StateFile
from settlewatch.workers.state.settings import changes_between, settings_of
from settlewatch.workers.training.site_weights import site_weights

log = logging.getLogger(__name__)

THE_BEGINNING_MS = -(1 << 62)


def earliest(*times_ms: int | None) -> int | None:
    return min((time_ms for time_ms in times_ms if time_ms is not None), default=None)


@dataclass
class Building:
    structure: Structure
    settings: bytes
    progress: Progress
    changed_ms: int | None  # the oldest input that no finished job has covered
    settings_changes: str = ""  # until they are in the journal
    entries: dict[str, Entry] = field(default_factory=dict)
    new_entries: set[str] = field(default_factory=set)
    new_forecasts: Forecasts | None = None
    changed_since_job_ms: int | None = None
    has_backlog: bool = False  # its last job stopped short of the newest reading

    def change(self, time_ms: int) -> None:
        self.changed_ms = earliest(self.changed_ms, time_ms)
        self.changed_since_job_ms = earliest(self.changed_since_job_ms, time_ms)

    def needs_grading(self, now_ms: int) -> bool:
        change_ms = self.progress.next_change_ms
        due = change_ms is not None and change_ms < now_ms
        return due or self.changed_ms is not None or self.new_forecasts is not None

    def needs_forecast(self) -> bool:
        answered = (self.new_forecasts or self.progress.forecasts).request
        return answered != self.progress.forecast_request


class Buildings:
    """The buildings as the state file has them, brought up to date from the store's arrivals."""

    def __init__(self, site: Site, state: StateFile) -> None:
        self._state = state
        self._weights = cache(lambda: site_weights(site))
        self.cache_key = _cache_key(site)
        valid = state.get("cache") == self.cache_key
        cursor = state.get("cursor")
        self.cursor = cursor if valid and isinstance(cursor, str) else None
        self._journal_read = False
        saved = state.buildings()
        self.by_id: dict[str, Building] = {}
        for structure in site.structures:
            settings = settings_of(site, structure)
            old, changed_ms, progress = saved.get(structure.id, (None, None, Progress()))
            building = Building(structure, settings, progress, changed_ms)
            building.settings_changes = changes_between(old, settings) if old else ""
            if not old or building.settings_changes or self.cursor is None:
                building.changed_ms = THE_BEGINNING_MS
            if not valid:
                self._refuse_newer(state.checkpoint(structure.id, None)[0])
            self.by_id[structure.id] = building
        self.site_entries: list[Entry] = []  # new ones, on the site's own alarms

    def read_arrivals(self, store: Store) -> set[str]:
        """Take in new readings and entries; return the buildings that they touch."""
        self._weights.cache_clear()  # training may have replaced them
        arrivals = store.arrivals(self.cursor)
        entries, applied = arrivals.entries, frozenset[str]()
        if not self._journal_read:
            entries, applied = store.entries(), self._state.applied_entries()
        self.cursor, self._journal_read = arrivals.cursor, True
        touched = set(arrivals.earliest_ms) & set(self.by_id)
        for name in touched:
            self.by_id[name].change(arrivals.earliest_ms[name])
        for entry in entries:
            building = self.by_id.get(entry.structure)
            if not entry.structure and entry.id not in applied:
                self.site_entries.append(entry)
            elif building and entry.id not in building.entries:
                building.entries[entry.id] = entry
                if entry.id not in applied:
                    building.new_entries.add(entry.id)
                    building.change(entry.time_ms)
                    touched.add(entry.structure)
        return touched

    def job(self, building: Building, now_ms: int, *, starting_up: bool = False) -> GradeJob:
        start = self._intact_checkpoint(building, building.changed_ms)
        building.changed_since_job_ms = None
        after_ms = start.time_ms if start else THE_BEGINNING_MS
        return GradeJob(
            structure=building.structure,
            progress=building.progress,
            start=start,
            entries=[entry for entry in building.entries.values() if entry.time_ms > after_ms],
            new_entries=frozenset(building.new_entries),
            changed_ms=building.changed_ms,
            forecasts=building.new_forecasts,
            now_ms=now_ms,
            starting_up=starting_up,
        )

    def forecast_job(self, building: Building, head: Checkpoint) -> ForecastJob:
        request = building.progress.forecast_request
        return ForecastJob(building.structure, head, request, self._weights())

    def latest_checkpoint(self, building: Building) -> Checkpoint | None:
        """Return None until the next grade, if it is damaged or from an earlier release."""
        found, damaged = self._state.checkpoint(building.structure.id, None)
        if found and damaged:
            self._skip_damaged(building, found)
            return None
        return found if found and _format_of(found) == STATE_VERSION else None

    def rebuild_after(self, failed: GradeJob) -> bool:
        """Distrust the job's checkpoint, though it is intact; return whether it had one."""
        if failed.start:
            self.by_id[failed.structure.id].change(THE_BEGINNING_MS)
        return failed.start is not None

    def _intact_checkpoint(self, building: Building, before_ms: int | None) -> Checkpoint | None:
        while True:
            found, damaged = self._state.checkpoint(building.structure.id, before_ms)
            if not (found and damaged):
                return found
            self._skip_damaged(building, found)
            before_ms = found.time_ms

    def _skip_damaged(self, building: Building, damaged: Checkpoint) -> None:
        """Treated like late data, so alarms and people's actions stay as they are."""
        self._refuse_newer(damaged)
        if building.changed_ms is None or building.changed_ms > damaged.time_ms:
            log.info("A checkpoint of %s is damaged; grading again", building.structure.id)
            building.change(damaged.time_ms)

    def _refuse_newer(self, checkpoint: Checkpoint | None) -> None:
        if checkpoint and _format_of(checkpoint) > STATE_VERSION:
            raise SettlewatchError(
                f"{self._state.path} holds checkpoints from a newer Settlewatch. Upgrade this one."
            )


class _Versioned(msgspec.Struct):
    format: int


def _format_of(checkpoint: Checkpoint) -> int:
    try:
        return msgspec.msgpack.decode(checkpoint.assessor or b"", type=_Versioned).format
    except msgspec.DecodeError:
        return 0


def _cache_key(site: Site) -> str:
    """Checkpoints and the cursor hold only for one store and one version of the core."""
    store = "sqlite"
    if site.influxdb:
        address = urlsplit(site.influxdb.url)
        store = f"{address.hostname}:{address.port}/{site.influxdb.database}"
    return f"{site.id} {store} {version('settlewatch')} {STATE_VERSION}"
