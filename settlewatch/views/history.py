"""What a building's plots show, read from the rows that the workers keep."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import tzinfo
from typing import Literal

import msgspec
import numpy as np
from msgspec import Struct

from settlewatch.domain.alarms import AlarmEvent
from settlewatch.domain.assessment import Assessment
from settlewatch.domain.journal import Entry
from settlewatch.domain.outlook import Outlook
from settlewatch.domain.times import DAY_MS, day_bounds_ms
from settlewatch.store.base import Row, Store
from settlewatch.views.current import read_status
from settlewatch.views.thinning import Curve, thin

QUANTITIES = (
    "settlement_mm",
    "raw_settlement_mm",
    "rate_mm_per_day",
    "tilt_mm_per_m",
    "tilt_x_mm_per_m",
    "tilt_y_mm_per_m",
    "width_change_mm",
    "temperature_c",
)
# Single readings are plotted while they can be read at once; zooming in earns a longer wait.
MAX_READINGS = 12_000
MAX_READINGS_ZOOMED = 100_000
ZOOMED_MS = 3 * DAY_MS
MAX_RAW_MS = 92 * DAY_MS

# Point -> quantity -> the day's median, lowest and highest.
_SPREADS = msgspec.json.Decoder(dict[str, dict[str, tuple[float, float, float]]])
type _Samples = dict[
    tuple[str, str], list[float | str]
]  # (point, quantity) -> its rows, end to end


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
    days = store.read_rows("daily", structure, day_bounds_ms(start_ms, zone)[0], end_ms)
    budget = MAX_READINGS_ZOOMED if end_ms - start_ms <= ZOOMED_MS else MAX_READINGS
    detailed = _readings_within(days, start_ms, end_ms, last_ms) <= budget
    if detailed:
        curves = reading_curves(store.read_rows("point", structure, start_ms, end_ms), buckets)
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
    days = store.read_rows("daily", structure, day_bounds_ms(start_ms, zone)[0], until_ms)
    while _readings_within(days, start_ms, until_ms, last_ms) > MAX_READINGS_ZOOMED:
        start_ms = (start_ms + until_ms + 1) // 2
    curves = [
        thin(point, channel, series.time_ms, series.value, buckets)
        for (point, channel), series in sorted(store.read(structure, start_ms, end_ms).items())
        if len(series.time_ms)
    ]
    return History(start_ms=start_ms, end_ms=end_ms, resolution="reading", curves=curves)


def alarm_events(store: Store, structure: str, start_ms: int, end_ms: int) -> list[AlarmEvent]:
    rows = store.read_rows("alarm", structure or "_site", start_ms, end_ms)
    return [msgspec.json.decode(str(row.fields["json"]), type=AlarmEvent) for row in rows]


def events(store: Store, structure: str, start_ms: int, end_ms: int) -> Events:
    return Events(
        alarms=alarm_events(store, structure, start_ms, end_ms),
        entries=[e for e in store.entries(structure) if start_ms <= e.time_ms < end_ms],
    )


def in_time_order(alarms: list[AlarmEvent], entries: list[Entry]) -> list[AlarmEvent | Entry]:
    log: list[AlarmEvent | Entry] = [*alarms, *entries]
    return sorted(log, key=lambda item: item.time_ms)


def daily_curves(days: list[Row], buckets: int, last_ms: int) -> list[Curve]:
    """From "daily" rows, each of which packs a day of all the points."""
    samples: _Samples = defaultdict(list)
    for row in days:
        # A day's value stands at noon, but never after the last reading.
        time_ms = min(max(last_ms, row.time_ms), row.time_ms + DAY_MS // 2)
        for point, spreads in _SPREADS.decode(str(row.fields["points"])).items():
            for quantity, spread in spreads.items():
                samples[point, quantity].extend((time_ms, *spread))
    curves = []
    for key in _plotted(samples):
        times_ms, value, low, high = np.reshape(samples[key], (-1, 4)).T
        curves.append(thin(*key, times_ms.astype(np.int64), value, buckets, (low, high)))
    return curves


def reading_curves(rows: list[Row], buckets: int) -> list[Curve]:
    """From "point" rows."""
    samples: _Samples = defaultdict(list)
    for row in rows:
        point = row.tags["point"]
        for quantity in QUANTITIES:
            if quantity in row.fields:
                samples[point, quantity].extend((row.time_ms, row.fields[quantity]))
    curves = []
    for key in _plotted(samples):
        times_ms, value = np.reshape(samples[key], (-1, 2)).T
        curves.append(thin(*key, times_ms.astype(np.int64), value, buckets))
    return curves


def limits_on(store: Store, zone: tzinfo, structure: str, time_ms: int) -> list[LimitLine]:
    """The limits in force on the day of a reading."""
    points = defaultdict(list)
    for row in store.read_rows("limit", structure, *day_bounds_ms(time_ms, zone)):
        key = (row.tags["quantity"], row.tags["level"], float(row.fields["value"]))
        points[key].append(row.tags["point"])
    return [
        LimitLine(quantity=quantity, level=level, value=value, points=tuple(sorted(ids)))
        for (quantity, level, value), ids in sorted(points.items())
    ]


def grade_runs(rows: list[Row], zone: tzinfo) -> list[GradeRun]:
    """Days with no reading stay out, and so does a grade 1 that only old data stands behind."""
    runs: list[GradeRun] = []
    for row in rows:
        grade = int(row.fields.get("worst_grade", 0))
        if grade == 0 or (grade == 1 and row.fields.get("worst_trigger_level") == -1):
            continue
        end_ms = day_bounds_ms(row.time_ms, zone)[1]
        if runs and (runs[-1].grade, runs[-1].end_ms) == (grade, row.time_ms):
            runs[-1].end_ms = end_ms
        else:
            runs.append(GradeRun(start_ms=row.time_ms, end_ms=end_ms, grade=grade))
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


def _plotted(keys: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return sorted((point, quantity) for point, quantity in keys if quantity in QUANTITIES)


def _readings_within(days: list[Row], start_ms: int, end_ms: int, last_ms: int) -> float:
    """An estimate that takes each day's readings as evenly spread."""
    begin_ms = np.array([row.time_ms for row in days])
    finish_ms = np.clip(last_ms, begin_ms + 1, begin_ms + DAY_MS)
    inside_ms = np.minimum(finish_ms, end_ms) - np.maximum(begin_ms, start_ms)
    counts = np.array([row.fields["readings"] for row in days])
    return float(np.sum(counts * inside_ms.clip(0) / (finish_ms - begin_ms)))
