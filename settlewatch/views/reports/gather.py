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
from settlewatch.domain.outlook import Derived, Step
from settlewatch.domain.times import DAY_MS, day_bounds_ms
from settlewatch.store.base import Row, Store
from settlewatch.views import drawings, history
from settlewatch.views.current import works_under_way
from settlewatch.views.reports.content import Content, Expectation, Pictures, Remarks, Section
from settlewatch.views.reports.periods import Period
from settlewatch.views.reports.results import results_of
from settlewatch.views.urgency import LEVELS, Level, as_stale, expired, level_of

MOST_ILLUSTRATED = 20
PLOTTED = ("settlement_mm", "rate_mm_per_day", "tilt_mm_per_m", "width_change_mm")

_LEAST_PLOTTED_MS = 60 * DAY_MS
_LOOK_BACK_DAYS = (1, 8, 64, 512, 40_000)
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
        section.pictures = readers[section.id].pictures(section.assessment)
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
    for row in reversed(store.read_rows("alarm", None, 0, now_ms + 1)):
        if row.tags["alarm"] == alarm and row.tags["event"] != "cleared":
            event = msgspec.json.decode(str(row.fields["json"]), type=AlarmEvent)
            if event.structure:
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
        days = self._rows("day", self._plotted_from_ms(previous))
        daily = self._rows("daily", self.start_ms)
        events = history.alarm_events(self.store, structure.id, 0, self.end_ms)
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
            temperature_c=_temperature_c([row for row in days if row.time_ms >= self.start_ms]),
            instruments=self._instruments(),
            results=results_of(
                self.site, self.store, structure, assessment, days, limits, monitored_ms
            ),
            expectations=self._expectations(assessment),
            events=within,
            open_alarms=_still_open(events),
            entries=[entry for entry in entries if entry.time_ms >= self.start_ms],
        )

    def pictures(self, assessment: Assessment | None) -> Pictures:
        previous = self._closing(self.start_ms)
        earlier_mm = {
            point: state.values["settlement_mm"]
            for point, state in drawings.states_of(previous).items()
            if "settlement_mm" in state.values
        }
        days = self._rows("daily", self._plotted_from_ms(previous))
        last_ms = (assessment and assessment.reading_ms) or self.end_ms
        references = {point.id for point in self.structure.points if point.reference}
        return Pictures(
            plan=drawings.plan_of(self.structure, assessment),
            profiles=drawings.profiles_of(self.structure, assessment, earlier_mm),
            curves=[
                curve
                for curve in history.daily_curves(days, _ALL_DAYS, last_ms)
                if curve.quantity in PLOTTED and curve.point not in references
            ],
            limits=self._limits(assessment),
        )

    def _rows(self, measurement: str, start_ms: int) -> list[Row]:
        return self.store.read_rows(measurement, self.structure.id, start_ms, self.end_ms)

    def _closing(self, before_ms: int) -> Assessment | None:
        for days in _LOOK_BACK_DAYS:
            span_ms = (before_ms - days * DAY_MS, before_ms)
            if rows := self.store.read_rows("closing", self.structure.id, *span_ms):
                return msgspec.json.decode(str(rows[-1].fields["json"]), type=Assessment)
        return None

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

    def _expectations(self, assessment: Assessment | None) -> list[Expectation]:
        if assessment is None or assessment.data == "unknown":
            return []
        since_ms = assessment.time_ms - 7 * DAY_MS
        rows = self.store.read_rows(
            "forecast", self.structure.id, since_ms, self.end_ms + 31 * DAY_MS
        )
        found: dict[tuple[str, str], Expectation] = {}
        for row in sorted(rows, key=lambda row: row.fields["origin_ms"]):
            point, quantity = key = row.tags["point"], row.tags["quantity"]
            origin_ms = round(float(row.fields["origin_ms"]))
            if not since_ms <= origin_ms < self.end_ms:
                continue
            if key not in found or found[key].origin_ms < origin_ms:
                found[key] = Expectation(
                    point=point, quantity=quantity, origin_ms=origin_ms, steps=[]
                )
            band = {name: float(row.fields[name]) for name in ("median", "lower", "upper")}
            found[key].steps.append(Step(days=int(row.tags["days"]), time_ms=row.time_ms, **band))
        for row in self._rows("outlook", since_ms):
            expectation = found.get((row.tags["point"], row.tags["quantity"]))
            if expectation and expectation.origin_ms == row.time_ms:
                _add_limit(expectation, row, assessment)
        return [found[key] for key in sorted(found)]


def _still_open(events: list[AlarmEvent]) -> list[AlarmEvent]:
    """The last event of each open alarm. A building has one alarm of each kind but instrument."""
    last = {e.alarm if e.kind == "instrument" else e.kind: e for e in events}
    return [event for event in last.values() if event.event != "cleared"]


def _add_limit(expectation: Expectation, outlook: Row, assessment: Assessment) -> None:
    """Days count from the last reading, and a limit that was reached since is not ahead."""
    state = drawings.states_of(assessment).get(expectation.point)
    fields = outlook.fields
    limit, days = float(fields["limit"]), fields.get("days_to_limit")
    if unit := fields.get("unit"):
        points = tuple(str(fields["points"]).split(", "))
        expectation.derived = Derived(points=points, unit=str(unit))
    if state and (unit or state.values.get(expectation.quantity, 0) / limit < 1):
        elapsed_days = (assessment.time_ms - expectation.origin_ms) / DAY_MS
        expectation.limit = Limit(criterion=str(fields["criterion"]), value=limit)
        expectation.days_to_limit = None if days is None else max(float(days) - elapsed_days, 0)


def _worst(
    assessment: Assessment | None, daily: list[Row], events: list[AlarmEvent]
) -> tuple[int | None, Level]:
    """An excursion that was over by the end of the period still makes it abnormal."""
    if assessment is None:
        return None, "unknown"
    movements = [event for event in events if event.kind == "structural"]
    grades = [int(row.fields.get("worst_grade", 0)) for row in daily]
    grade = max([assessment.grade or 0, *grades, *(e.grade or 0 for e in movements)]) or None
    levels = [level_of(grade, assessment.trigger, assessment.governing)]
    triggers = {row.fields["worst_trigger_level"] for row in daily}
    if 2 in triggers or any(event.trigger == "red" for event in movements):
        levels.append("danger")
    if 1 in triggers or any(event.trigger == "amber" for event in movements):
        levels.append("warning")
    return grade, min(levels, key=LEVELS.index)


def _temperature_c(days: list[Row]) -> tuple[float, float] | None:
    measured = [row.fields for row in days if "temperature_c" in row.fields]
    if not measured:
        return None
    return (
        min(float(fields["temperature_c_min"]) for fields in measured),
        max(float(fields["temperature_c_max"]) for fields in measured),
    )
