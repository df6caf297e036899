"""The table of the form: each point's value, change, rate, limits and data availability."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import median_high, median_low

import numpy as np

from settlewatch.config.limits import Stage
from settlewatch.config.site import Site
from settlewatch.config.structure import Point, Structure
from settlewatch.domain.assessment import Assessment
from settlewatch.domain.record import Record
from settlewatch.domain.times import DAY_MS, to_datetime, to_ms
from settlewatch.instruments import Quantity
from settlewatch.store.base import Store
from settlewatch.store.results.days import PointDay
from settlewatch.views.drawings import point_level, states_of
from settlewatch.views.history import LimitLine
from settlewatch.views.reports.content import Result
from settlewatch.views.reports.marks import Marker
from settlewatch.views.reports.periods import ONE_DAY

_READINGS_FOR_INTERVAL = 30


def results_of(
    site: Site,
    store: Store,
    structure: Structure,
    assessment: Assessment | None,
    days: list[PointDay],
    limits: list[LimitLine],
    span_ms: tuple[int, int],
) -> list[Result]:
    """`days` reaches back before the period, which `span_ms` bounds as far as it was monitored."""
    states, days_of = states_of(assessment), defaultdict(list)
    for day in days:
        days_of[day.point].append(day)
    rough_ms = {point: _rough_interval_ms(own_days) for point, own_days in days_of.items()}
    recent = _recent_readings(store, structure.id, assessment, rough_ms)
    polled_ms = {bus.id: bus.interval.ms for bus in site.buses}
    expected = _days_covered_ms(site, span_ms)
    marker = Marker(
        structure, _stages_begun(site, structure, assessment.time_ms if assessment else 0)
    )
    results = []
    for point in structure.points:
        state, own_days = states.get(point.id), days_of.get(point.id, [])
        counts = {day.start_ms: day.readings for day in own_days if day.start_ms in expected}
        result = Result(
            point=point.id,
            kind=point.kind,
            reference=point.reference,
            level=point_level(state),
            quality=state.quality if state else "silent",
            readings=round(sum(counts.values())),
        )
        # Faster reading during an alarm must not make the days before it look incomplete.
        result.interval_ms = max(
            _interval_ms(point, recent) or rough_ms.get(point.id, 0),
            polled_ms[point.device.bus] if point.device else 0,
        )
        result.availability = availability(counts, expected, result.interval_ms)
        if not point.reference:
            _add_change(result, own_days, min(expected, default=span_ms[1]))
        if state and state.time_ms is not None and counts:
            result.gauge_reading = _gauge_reading(store, structure.id, point, recent, state.time_ms)
            result.latest = None if point.reference else state.values.get(result.quantity.name)
            # The graded rate: a new thermal fit shifts the stored medians, and is no movement.
            if len(expected) == 1 and (rate := result.quantity.rate):
                result.rate_per_day = state.values.get(rate.name, result.rate_per_day)
        _add_limits(result, limits, marker)
        results.append(result)
    return results


def availability(
    counts: Mapping[int, float], covered_ms: Mapping[int, int], interval_ms: int
) -> float | None:
    """Usable readings as a share of those due, by day, so that a busy day hides no silent one."""
    if not covered_ms:
        return None
    if not interval_ms:
        return 0.0
    if interval_ms >= DAY_MS:
        due = sum(covered_ms.values()) // interval_ms
        return min(len(counts) / due, 1.0) if due else 1.0 if counts else None
    due_on = {day: span_ms // interval_ms for day, span_ms in covered_ms.items()}
    if not any(due_on.values()):
        return 1.0 if counts else None
    return sum(min(counts.get(day, 0), due) for day, due in due_on.items()) / sum(due_on.values())


def _add_change(result: Result, days: Sequence[PointDay], start_ms: int) -> None:
    name = result.quantity.name
    known = [day for day in days if day.median(name) is not None]
    before = [day for day in known if day.start_ms < start_ms]
    within = known[len(before) :]
    # A period that opens the record is measured from its own first day.
    earlier = before[-1] if before else within[0] if len(within) > 1 else None
    if earlier:
        result.previous = earlier.median(name)
    if within:
        result.value = within[-1].median(name)
    if earlier and result.value is not None and result.previous is not None:
        result.change = result.value - result.previous
        days_apart = round((within[-1].start_ms - earlier.start_ms) / DAY_MS)
        result.rate_per_day = result.change / days_apart


def _add_limits(result: Result, limits: Sequence[LimitLine], marker: Marker) -> None:
    """The form's limit is the works' red value or, with none, the first that raises the grade."""

    def limit_of(quantity: Quantity, value: float | None) -> LimitLine | None:
        own = [x for x in limits if x.quantity == quantity.name and result.point in x.points]
        same_side = [x for x in own if (x.value < 0) == ((value or 0) < 0)] or own
        ranked = sorted(same_side, key=lambda x: (x.level != "red", x.level == "amber", x.level))
        return ranked[0] if ranked else None

    limit, rate = limit_of(result.quantity, result.latest), result.quantity.rate
    rate_limit = limit_of(rate, result.rate_per_day) if rate else None
    result.limit = limit.value if limit else None
    result.rate_limit = rate_limit.value if rate_limit else None
    result.marks = marker.marks(result, limit, rate_limit)


def _stages_begun(site: Site, structure: Structure, time_ms: int) -> list[Stage]:
    stages = sorted(structure.stages, key=lambda stage: to_ms(stage.start, site.zone))
    return [stage for stage in stages if to_ms(stage.start, site.zone) <= time_ms]


def _days_covered_ms(site: Site, span_ms: tuple[int, int]) -> dict[int, int]:
    """The start of each local day -> how much of it lies within the span."""
    covered, day = {}, to_datetime(span_ms[0], site.zone).date()
    while span_ms[0] < span_ms[1] and (start_ms := to_ms(day, site.zone)) < span_ms[1]:
        day += ONE_DAY
        covered[start_ms] = min(to_ms(day, site.zone), span_ms[1]) - max(start_ms, span_ms[0])
    return covered


def _rough_interval_ms(own_days: Sequence[PointDay]) -> int:
    steps_days = [round((b.start_ms - a.start_ms) / DAY_MS) for a, b in pairwise(own_days)]
    each_day = median_high(day.readings for day in own_days)
    return round(median_low(steps_days or [1]) * DAY_MS / max(each_day, 1))


def _recent_readings(
    store: Store, structure: str, assessment: Assessment | None, rough_ms: Mapping[str, int]
) -> Record:
    if assessment is None or assessment.reading_ms is None or not rough_ms:
        return {}
    window_ms = _READINGS_FOR_INTERVAL * min(rough_ms.values())
    return store.read(structure, assessment.reading_ms - window_ms, assessment.reading_ms + 1)


def _interval_ms(point: Point, recent: Record) -> int | None:
    """Failed reads count here: they show how often the point was asked."""
    series = recent.get((point.id, point.instrument.channel_names[0]))
    times_ms = sorted([*series.time_ms.tolist(), *series.failed]) if series else []
    return round(float(np.median(np.diff(times_ms)))) if len(times_ms) > 2 else None


def _gauge_reading(
    store: Store, structure: str, point: Point, recent: Record, time_ms: int
) -> tuple[float, ...]:
    def within(record: Record) -> tuple[float, ...]:
        found = (record.get((point.id, channel)) for channel in point.instrument.channel_names)
        return tuple(v for s in found if s for v in s.value[s.time_ms == time_ms].tolist())

    return within(recent) or within(store.read(structure, time_ms, time_ms + 1))
