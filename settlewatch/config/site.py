"""The whole site file."""

from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

from msgspec import Meta, field

from settlewatch.config.base import Table, check_id, check_unique
from settlewatch.config.bus import Bus, Profile, check_devices, check_head_unit, find_profile
from settlewatch.config.links import InfluxDb, Mqtt, OutboxSettings
from settlewatch.config.notify import AlarmSettings, Notify, check_notify
from settlewatch.config.structure import Structure
from settlewatch.config.web import Form, Report, Web, check_reports
from settlewatch.domain.times import Duration
from settlewatch.i18n import KnownLanguage

DRILL_MARK = ".drill."


class SiteTable(Table, frozen=True, kw_only=True):
    id: str
    name: str | None = None
    timezone: str = "UTC"
    language: KnownLanguage = "en"
    data_dir: str = "data"

    def __post_init__(self) -> None:
        check_id(self.id)
        try:
            ZoneInfo(self.timezone)
        except KeyError, ValueError, OSError:
            raise ValueError(
                f'timezone {self.timezone!r} is unknown; use a name such as "Asia/Shanghai"'
            ) from None


class Schedule(Table, frozen=True, kw_only=True):
    assess: Duration = Duration("10s")
    forecast: Duration = Duration("1d")
    train: Duration = Duration("7d")

    def __post_init__(self) -> None:
        for key in self.__struct_fields__:
            if getattr(self, key).ms < 100:
                raise ValueError(f'{key} is too short; give "100ms" or more')


class Workers(Table, frozen=True, kw_only=True):
    processes: Annotated[int, Meta(ge=1, le=256)] | None = None  # absent: by cores and buildings
    cluster: str | None = None  # the address of a Dask scheduler


class Site(Table, frozen=True, kw_only=True):
    site: SiteTable
    structures: tuple[Structure, ...] = field(name="structure")
    mqtt: Mqtt | None = None
    influxdb: InfluxDb | None = None
    outbox: OutboxSettings = field(default_factory=OutboxSettings)
    web: Web = field(default_factory=Web)
    schedule: Schedule = field(default_factory=Schedule)
    workers: Workers = field(default_factory=Workers)
    alarms: AlarmSettings = field(default_factory=AlarmSettings)
    notify: tuple[Notify, ...] = ()
    reports: tuple[Report, ...] = field(default=(), name="report")
    form: Form = field(default_factory=Form)
    buses: tuple[Bus, ...] = field(default=(), name="bus")
    profiles: dict[str, Profile] = field(default_factory=dict, name="profile")

    def __post_init__(self) -> None:
        if not self.structures:
            raise ValueError("there is no building; add a [[structure]] table")
        check_unique((structure.id for structure in self.structures), "structure id")
        if self.workers.cluster and not self.influxdb:
            raise ValueError("workers on a cluster cannot share a SQLite store; add [influxdb]")
        channels = {notify.id for notify in self.notify if notify.id}
        ids = {structure.id for structure in self.structures}
        check_notify(self.notify, ids)
        if self.mqtt:
            self.mqtt.check_structures([structure.id for structure in self.structures])
        check_reports(self.reports, self.form, ids, channels)
        self._check_devices()

    def _check_devices(self) -> None:
        wired = [
            (f"structure {structure.id!r}, point {point.id!r}", point, point.device)
            for structure in self.structures
            for point in structure.points
            if point.device
        ]
        check_devices(self.buses, self.profiles, [(at, p.kind, device) for at, p, device in wired])
        for place, point, device in wired:
            try:
                check_head_unit(point.unit, find_profile(device.profile, self.profiles))
            except ValueError as error:
                raise ValueError(f"{place}: {error}") from None

    @property
    def id(self) -> str:
        return self.site.id

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.site.timezone)

    @property
    def data_dir(self) -> Path:
        return Path(self.site.data_dir)
