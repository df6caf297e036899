"""What a building's plots show, read from the rows that the workers keep."""

from collections import defaultdict
from datetime import tzinfo
from typing import Literal

import numpy as np
from msgspec import Struct

from settlewatch.domain.alarms import AlarmEvent
from settlewatch.domain.assessment import Assessment
from settlewatch.domain.journal import Entry
from settlewatch.domain.outlook import Outlook
from settlewatch.domain.record import Record
from settlewatch.domain.times import DAY_MS, day_bounds_ms
from settlewatch.store.base import Store
from settlewatch.store.documents import read_status
from settlewatch.store.results.alarms import read_alarm_events
from settlewatch.store.results.days import BuildingDay, read_building_days, read_limits
from settlewatch.store.results.sweeps import read_point_values
from settlewatch.views.quantities import CURVE_NAMES
from settlewatch.views.thinning import Curve, thin

# Single readings are plotted while they can be read at once; zooming in earns a longer wait.
MAX_READINGS = 12_000
MAX_READINGS_ZOOMED = 100_000
ZOOMED_MS = 3 * DAY_MS
MAX_RAW_MS = 92 * DAY_MS


class LimitLine(Struct, frozen=True, kw_only=True):
    """A limit, with the points that share it. `level` is grade2 to grade4, amber or red."""

    quantity: str
    level: str
    value: float
    points: tuple[str, ...]


class GradeRun(Struct, kw_only=True):
    """Days on end with the same worst grade."""

    start_ms: int
    end_ms: int
    grade: int


class History(Struct, kw_only=True):
    start_ms: int
    end_ms: int
    resolution: Literal["reading", "day"]
    curves: list[Curve]
    limits: list[LimitLine] = []
    outlooks: tuple[Outlook, ...] = ()
    grades: list[GradeRun] = []


class Events(Struct, kw_only=True):
    """Alarm events and journal entries, each in time order."""

    alarms: list[AlarmEvent]
    entries: list[Entry]


def history(
    store: Store, zone: tzinfo, structure: str, start_ms: int, end_ms: int, buckets: int
) -> History:
    """Corrected values, with the limits now in force and the current forecasts."""
    status = read_status(store, structure)
    last_ms = (status and status.assessment.reading_ms) or end_ms
    days = read_building_days(store, structure, day_bounds_ms(start_ms, zone)[0], end_ms)
    budget = MAX_READINGS_ZOOMED if end_ms - start_ms <= ZOOMED_MS else MAX_READINGS
    detailed = _readings_within(days, start_ms, end_ms, last_ms) <= budget
    if detailed:
        curves = _reading_curves(
            read_point_values(store, structure, start_ms, end_ms, CURVE_NAMES), buckets
        )
    else:
        curves = daily_curves(days, buckets, last_ms)
        if status:
            _end_with_latest(curves, status.assessment, end_ms)
    return History(
        start_ms=start_ms,
        end_ms=end_ms,
        resolution="reading" if detailed else "day",
        curves=curves,
        limits=limits_on(store, zone, structure, last_ms),
        outlooks=status.outlooks if status else (),
        grades=grade_runs(days, zone),
    )


def raw_history(
    store: Store, zone: tzinfo, structure: str, start_ms: int, end_ms: int, buckets: int
) -> History:
    """The gauges' own readings. A range too large to read at once gives its newest part."""
    first_ms, last_ms = store.span_ms(structure) or (start_ms, end_ms)
    until_ms = min(end_ms, last_ms + 1)
    start_ms = max(start_ms, first_ms, until_ms - MAX_RAW_MS)
    days = read_building_days(store, structure, day_bounds_ms(start_ms, zone)[0], until_ms)
    while _readings_within(days, start_ms, until_ms, last_ms) > MAX_READINGS_ZOOMED:
        start_ms = (start_ms + until_ms + 1) // 2
    curves = _reading_curves(store.read(structure, start_ms, end_ms), buckets)
    return History(start_ms=start_ms, end_ms=end_ms, resolution="reading", curves=curves)


def events(store: Store, structure: str, start_ms: int, end_ms: int) -> Events:
    return Events(
        alarms=read_alarm_events(store, structure, start_ms, end_ms),
        entries=[e for e in store.entries(structure) if start_ms <= e.time_ms < end_ms],
    )


def in_time_order(alarms: list[AlarmEvent], entries: list[Entry]) -> list[AlarmEvent | Entry]:
    log: list[AlarmEvent | Entry] = [*alarms, *entries]
    return sorted(log, key=lambda item: item.time_ms)


def daily_curves(days: list[BuildingDay], buckets: int, last_ms: int) -> list[Curve]:
    """Return each day's median and extremes."""
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    for day in days:
        # A day's value stands at noon, but never after the last reading.
        time_ms = min(max(last_ms, day.start_ms), day.start_ms + DAY_MS // 2)
        for point, spreads in day.values_by_point().items():
            for quantity, spread in spreads.items():
                samples[point, quantity].extend((time_ms, *spread))
    curves = []
    for point, quantity in sorted(key for key in samples if key[1] in CURVE_NAMES):
        times_ms, value, low, high = np.reshape(samples[point, quantity], (-1, 4)).T
        curves.append(thin(point, quantity, times_ms.astype(np.int64), value, buckets, (low, high)))
    return curves


def _reading_curves(record: Record, buckets: int) -> list[Curve]:
    return [
        thin(point, name, series.time_ms, series.value, buckets)
        for (point, name), series in sorted(record.items())
        if len(series.time_ms)
    ]


def limits_on(store: Store, zone: tzinfo, structure: str, time_ms: int) -> list[LimitLine]:
    """The limits in force on the day of a reading."""
    points = defaultdict(list)
    for limit in read_limits(store, structure, *day_bounds_ms(time_ms, zone)):
        points[limit.quantity, limit.level, limit.value].append(limit.point)
    return [
        LimitLine(quantity=quantity, level=level, value=value, points=tuple(sorted(ids)))
        for (quantity, level, value), ids in sorted(points.items())
    ]


def grade_runs(days: list[BuildingDay], zone: tzinfo) -> list[GradeRun]:
    """Days with no reading stay out, and so does a grade 1 that only old data stands behind."""
    runs: list[GradeRun] = []
    starts_ms = {day.start_ms for day in days}
    for day in days:
        grade = day.worst_grade
        if grade == 0 or (grade == 1 and day.worst_trigger == "unknown"):
            continue
        end_ms = day.start_ms + DAY_MS
        if end_ms not in starts_ms:  # the calendar is slow, so it is asked only where it may differ
            end_ms = day_bounds_ms(day.start_ms, zone)[1]
        if runs and (runs[-1].grade, runs[-1].end_ms) == (grade, day.start_ms):
            runs[-1].end_ms = end_ms
        else:
            runs.append(GradeRun(start_ms=day.start_ms, end_ms=end_ms, grade=grade))
    return runs


def _end_with_latest(curves: list[Curve], assessment: Assessment, end_ms: int) -> None:
    """Today's median can be far behind a step of the last hour."""
    states = {state.id: state for state in assessment.points}
    for curve in curves:
        state = states.get(curve.point)
        if state is None or state.time_ms is None or curve.quantity not in state.values:
            continue
        if 0 <= state.time_ms - curve.time_ms[-1] <= DAY_MS and state.time_ms < end_ms:
            curve.time_ms.append(state.time_ms)
            for column in filter(None, (curve.value, curve.low, curve.high)):
                column.append(round(state.values[curve.quantity], 5))


def _readings_within(days: list[BuildingDay], start_ms: int, end_ms: int, last_ms: int) -> float:
    """An estimate that takes each day's readings as evenly spread."""
    begin_ms = np.array([day.start_ms for day in days])
    finish_ms = np.clip(last_ms, begin_ms + 1, begin_ms + DAY_MS)
    inside_ms = np.minimum(finish_ms, end_ms) - np.maximum(begin_ms, start_ms)
    counts = np.array([day.readings for day in days])
    return float(np.sum(counts * inside_ms.clip(0) / (finish_ms - begin_ms)))
