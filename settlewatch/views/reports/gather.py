"""Collect a report's content from the store, as things stood at the end of its period."""

import zlib
from collections import defaultdict
from collections.abc import Sequence

import msgspec
from msgspec import structs

from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.config.web import Instrument
from settlewatch.domain.alarms import AlarmEvent
from settlewatch.domain.assessment import Assessment, Limit
from settlewatch.domain.errors import InputError
from settlewatch.domain.outlook import Step
from settlewatch.domain.sweeps import TEMPERATURE
from settlewatch.domain.times import DAY_MS, day_bounds_ms
from settlewatch.store.base import Store
from settlewatch.store.results.alarms import read_alarm_events
from settlewatch.store.results.days import (
    BuildingDay,
    PointDay,
    read_building_days,
    read_closing,
    read_point_days,
)
from settlewatch.store.results.forecasts import StoredOutlook, read_forecasts, read_outlooks
from settlewatch.views import drawings, history
from settlewatch.views.current import works_under_way
from settlewatch.views.quantities import PLOTTED
from settlewatch.views.reports.content import (
    Content,
    Illustrations,
    PointForecast,
    Remarks,
    Section,
)
from settlewatch.views.reports.periods import Period
from settlewatch.views.reports.results import results_of
from settlewatch.views.urgency import LEVELS, Level, as_stale, expired, level_of

MOST_ILLUSTRATED = 20

_LEAST_PLOTTED_MS = 60 * DAY_MS
_ALL_DAYS = 1 << 16  # buckets enough to keep every day


def gather(
    site: Site,
    store: Store,
    structures: Sequence[Structure],
    period: Period,
    now_ms: int,
    remarks: Remarks | None = None,
    bulletin: AlarmEvent | None = None,
) -> Content:
    start_ms, end_ms = period.bounds_ms(site.zone)
    readers = {s.id: _Reader(site, store, s, start_ms, min(end_ms, now_ms)) for s in structures}
    sections = sorted(
        (reader.section() for reader in readers.values()),
        key=lambda section: (LEVELS.index(section.level), section.id),
    )
    for section in sections[:MOST_ILLUSTRATED]:
        section.illustrations = readers[section.id].illustrations(section.assessment)
    project = site.form.project or site.site.name or site.id
    return Content(
        number=number_of(site, structures, f"A{bulletin.alarm}" if bulletin else period.code),
        timezone=site.site.timezone,
        period=period,
        interim=now_ms < end_ms,
        form=structs.replace(site.form, project=project, instruments=()),
        remarks=remarks or Remarks(),
        bulletin=bulletin,
        sections=sections,
    )


def number_of(site: Site, structures: Sequence[Structure], code: str) -> str:
    if len(structures) == len(site.structures):
        return f"{site.id}-{code}"
    ids = sorted(structure.id for structure in structures)
    scope = ids[0] if len(ids) == 1 else f"{zlib.crc32('/'.join(ids).encode()):08x}"
    return f"{site.id}-{scope}-{code}"


def last_event_of(store: Store, alarm: str, now_ms: int) -> AlarmEvent:
    """When a building's alarm was raised or, if it got worse, last worsened."""
    for event in reversed(read_alarm_events(store, None, 0, now_ms + 1, alarm=alarm)):
        if event.structure and event.event != "cleared":
            return event
    raise InputError(f"No building has an alarm {alarm!r}. `settlewatch alarms` lists their ids.")


class _Reader:
    def __init__(
        self, site: Site, store: Store, structure: Structure, start_ms: int, end_ms: int
    ) -> None:
        self.site, self.store, self.structure = site, store, structure
        self.start_ms, self.end_ms = start_ms, end_ms

    def section(self) -> Section:
        structure = self.structure
        assessment, previous = self._closing(self.end_ms), self._closing(self.start_ms)
        if assessment and expired(assessment.fresh_until_ms, self.end_ms - 1):
            assessment = as_stale(assessment)
        days = read_point_days(
            self.store, structure.id, self._plotted_from_ms(previous), self.end_ms
        )
        daily = self._building_days(self.start_ms)
        events = read_alarm_events(self.store, structure.id, 0, self.end_ms)
        within = [event for event in events if event.time_ms >= self.start_ms]
        entries = [e for e in self.store.entries(structure.id) if e.time_ms < self.end_ms]
        first_ms = (self.store.span_ms(structure.id) or (self.start_ms,))[0]
        monitored_ms = (max(self.start_ms, first_ms), self.end_ms)
        limits = self._limits(assessment)
        worst_grade, level = _worst(assessment, daily, within)
        return Section(
            id=structure.id,
            name=structure.name or structure.id,
            storeys=structure.storeys,
            height_m=structure.height_m,
            construction=structure.construction,
            works=works_under_way(structure, entries, self.site.zone, self.end_ms - 1),
            level=level,
            worst_grade=worst_grade,
            assessment=assessment,
            previous_reading_ms=previous.reading_ms if previous else None,
            temperature_c=_temperature_c([day for day in days if day.start_ms >= self.start_ms]),
            instruments=self._instruments(),
            results=results_of(
                self.site, self.store, structure, assessment, days, limits, monitored_ms
            ),
            forecasts=self._forecasts(assessment),
            events=within,
            open_alarms=_still_open(events),
            entries=[entry for entry in entries if entry.time_ms >= self.start_ms],
        )

    def illustrations(self, assessment: Assessment | None) -> Illustrations:
        previous = self._closing(self.start_ms)
        earlier_mm = drawings.settlements_mm(previous)
        days = self._building_days(self._plotted_from_ms(previous))
        last_ms = (assessment and assessment.reading_ms) or self.end_ms
        references = {point.id for point in self.structure.points if point.reference}
        return Illustrations(
            plan=drawings.plan_of(self.structure, assessment),
            profiles=drawings.profiles_of(self.structure, assessment, earlier_mm),
            curves=[
                curve
                for curve in history.daily_curves(days, _ALL_DAYS, last_ms)
                if curve.quantity in PLOTTED and curve.point not in references
            ],
            limits=self._limits(assessment),
        )

    def _building_days(self, start_ms: int) -> list[BuildingDay]:
        return read_building_days(self.store, self.structure.id, start_ms, self.end_ms)

    def _closing(self, before_ms: int) -> Assessment | None:
        return read_closing(self.store, self.structure.id, before_ms)

    def _plotted_from_ms(self, previous: Assessment | None) -> int:
        previous_ms = (previous and previous.reading_ms) or self.start_ms
        from_ms = min(previous_ms, self.start_ms - _LEAST_PLOTTED_MS)
        return day_bounds_ms(from_ms, self.site.zone)[0]

    def _limits(self, assessment: Assessment | None) -> list[history.LimitLine]:
        if assessment is None:
            return []
        return history.limits_on(self.store, self.site.zone, self.structure.id, assessment.time_ms)

    def _instruments(self) -> list[Instrument]:
        """Those of the form or, with none there, the profiles that the points are read by."""
        named = [i for i in self.site.form.instruments if i.structure in (None, self.structure.id)]
        by_profile = defaultdict(list)
        for point in self.structure.points:
            if point.device:
                by_profile[point.device.profile].append(point.id)
        return named or [Instrument(model=m, points=tuple(ids)) for m, ids in by_profile.items()]

    def _forecasts(self, assessment: Assessment | None) -> list[PointForecast]:
        if assessment is None or assessment.data == "unknown":
            return []
        since_ms = assessment.time_ms - 7 * DAY_MS
        steps = read_forecasts(self.store, self.structure.id, since_ms, self.end_ms + 31 * DAY_MS)
        found: dict[tuple[str, str], PointForecast] = {}
        for step in sorted(steps, key=lambda step: step.origin_ms):
            key = step.point, step.quantity
            if not since_ms <= step.origin_ms < self.end_ms:
                continue
            if key not in found or found[key].origin_ms < step.origin_ms:
                found[key] = PointForecast(
                    point=step.point, quantity=step.quantity, origin_ms=step.origin_ms, steps=[]
                )
            found[key].steps.append(msgspec.convert(step, Step, from_attributes=True))
        for outlook in read_outlooks(self.store, self.structure.id, since_ms, self.end_ms):
            forecast = found.get((outlook.point, outlook.quantity))
            if forecast and forecast.origin_ms == outlook.origin_ms:
                _add_limit(forecast, outlook, assessment)
        return [found[key] for key in sorted(found)]


def _still_open(events: list[AlarmEvent]) -> list[AlarmEvent]:
    """The last event of each open alarm. A building has one alarm of each kind but instrument."""
    last = {e.alarm if e.kind == "instrument" else e.kind: e for e in events}
    return [event for event in last.values() if event.event != "cleared"]


def _add_limit(forecast: PointForecast, outlook: StoredOutlook, assessment: Assessment) -> None:
    """Days count from the last reading, and a limit that was reached since is not ahead."""
    state = drawings.states_of(assessment).get(forecast.point)
    limit, days, forecast.derived = outlook.limit, outlook.days_to_limit, outlook.derived
    if state and (outlook.derived or state.values.get(forecast.quantity, 0) / limit < 1):
        elapsed_days = (assessment.time_ms - forecast.origin_ms) / DAY_MS
        forecast.limit = Limit(criterion=outlook.criterion, value=limit)
        forecast.days_to_limit = None if days is None else max(days - elapsed_days, 0)


def _worst(
    assessment: Assessment | None, daily: list[BuildingDay], events: list[AlarmEvent]
) -> tuple[int | None, Level]:
    """An excursion that was over by the end of the period still makes it abnormal."""
    if assessment is None:
        return None, "unknown"
    movements = [event for event in events if event.kind == "structural"]
    grades = [day.worst_grade for day in daily]
    grade = max([assessment.grade or 0, *grades, *(e.grade or 0 for e in movements)]) or None
    levels = [level_of(grade, assessment.trigger, assessment.governing)]
    triggers = {day.worst_trigger for day in daily} | {event.trigger for event in movements}
    if "red" in triggers:
        levels.append("danger")
    if "amber" in triggers:
        levels.append("warning")
    return grade, min(levels, key=LEVELS.index)


def _temperature_c(days: list[PointDay]) -> tuple[float, float] | None:
    extremes_c = [value for day in days for value in day.extremes(TEMPERATURE) or ()]
    return (min(extremes_c), max(extremes_c)) if extremes_c else None
