"""Days to the limits on what follows from the points' values: shape, lean and slow rates."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from math import inf

import numpy as np
from msgspec import structs

from settlewatch.criteria import CRITERIA, RATE_CRITERIA
from settlewatch.criteria.elementwise import agreed
from settlewatch.criteria.grading import TRIGGERS
from settlewatch.domain.arrays import Floats
from settlewatch.domain.assessment import Limit, SeriesKey
from settlewatch.domain.outlook import Derived, TimeToLimit
from settlewatch.forecast.daily_building import GRADES, DailyBuilding
from settlewatch.forecast.limits.arrival import ALARM_DAYS, LOOK_DAYS, crossing
from settlewatch.forecast.limits.trend import SHARE_OF_THE_DISTANCE, Trend, steady_rise
from settlewatch.forecast.paths import Level, Places, extended, rate_places, size_places
from settlewatch.forecast.series.prediction import Forecast

_LEVELS: list[Level] = [*((grade, 0) for grade in GRADES), (1, 1), (1, 2)]
_DAYS = np.concatenate([np.arange(61), np.arange(65, len(LOOK_DAYS), 10)])
_SLOW_RATES = [name for name, each in RATE_CRITERIA.items() if each.period in ("slow", "months")]
_LEAST_READINGS = 4
_NUDGE = 1e-6  # of a series, to find how much each place depends on it
# By the time a slow rate is judged, months of readings show how far the weather moves the point.
_SLOW_SHARE_OF_THE_DISTANCE = 0.25
# A slow rate can pass its limit with no more movement, once the record is long enough to judge.
_CERTAIN_IF_STOPPED = 1.15


@dataclass(frozen=True)
class _Expected:
    """One criterion on four paths: expected, fast, slow, and the lesser of slow and stopped."""

    places: Places
    weights: Floats  # (places, series): how much each place changes with each series
    along: Callable[[int, Floats], Places]  # one place, on other paths of its own rise


def derived_limits(
    building: DailyBuilding, paths: Mapping[SeriesKey, Forecast]
) -> dict[SeriesKey, list[TimeToLimit]]:
    """For each criterion and level, the place expected there first; by the series that drives it.

    `paths` are the series' forecasts on LOOK_DAYS. A series without one stays where it is.
    """
    bands = np.zeros((3, len(building.series), len(LOOK_DAYS)))
    for row, series in enumerate(building.series):
        if path := paths.get((series.point, series.quantity)):
            edges = path.median, path.lower, path.upper
            bands[:, row, 1:] = [edge[1:] - path.median[0] for edge in edges]
    criteria = [*_sizes(building, bands[..., _DAYS])]
    # Until a suspect reference is surveyed, only the differences between gauges are known.
    criteria += () if building.reference_moved else _slow_rates(building, bands)
    by_series = defaultdict(list)
    for expected in criteria:
        first: dict[Level, tuple[SeriesKey, TimeToLimit]] = {}
        for level, key, time in sorted(_times(building, expected), key=lambda x: _urgency(x[2])):
            first.setdefault(level, (key, time))
        for (grade, trigger), (key, time) in first.items():
            worse = None if trigger else first.get((grade + 1, 0))
            if not worse or _urgency(worse[1]) > _urgency(time):
                by_series[key].append(time)
    return by_series


def _urgency(time: TimeToLimit) -> tuple[bool, float]:
    return not time.confident, inf if time.days is None else time.days


def _sizes(building: DailyBuilding, bands: Floats) -> Iterator[_Expected]:
    """The series' errors are carried to each place as if they were independent."""
    today = building.daily[:, -1, None, None]
    median, lower, upper = bands
    above, below = (upper - median) ** 2, (median - lower) ** 2
    nudges = _NUDGE * np.eye(len(today))[:, None] * np.array([[1], [-1]])
    for places, nudged in zip(
        size_places(building, today + median[:, None]),
        size_places(building, today + nudges),
        strict=True,
    ):
        size = places.measure.size[:, 0]
        now, (up, down) = size[:, :1], nudged.measure.size.transpose(1, 0, 2)
        weights = agreed(up - now, now - down) / _NUDGE  # zero at a kink or a jump
        adding, taking = weights.clip(0) ** 2, weights.clip(None, 0) ** 2
        fast = size + np.sqrt(adding @ above + taking @ below)
        slow = (size - np.sqrt(adding @ below + taking @ above)).clip(0)
        sizes = np.stack([size, fast, slow, np.minimum(slow, now)], axis=1)
        yield _Expected(_with_sizes(places, sizes), weights, partial(_size_along, places))


def _with_sizes(places: Places, sizes: Floats) -> Places:
    return replace(places, measure=structs.replace(places.measure, size=sizes))


def _size_along(places: Places, row: int, rises: Floats) -> Places:
    return _with_sizes(places, places.measure.size[row, 0, 0] + rises[None, :, _DAYS]).only(row)


def _slow_rates(building: DailyBuilding, bands: Floats) -> Iterator[_Expected]:
    def judge(criteria: list[str], rows: list[int], changes: Floats) -> list[Places]:
        values = extended(building.daily[rows], changes[..., 1:])
        paths = np.arange(changes.shape[1])[:, None]
        return rate_places(building, criteria, rows, values, paths, _DAYS[None])

    def along(criterion: str, rows: list[int], place: int, rises: Floats) -> Places:
        return judge([criterion], [rows[place]], rises[None])[0]

    median, lower, upper = bands
    changes = np.stack([median, upper, lower, lower.clip(None, 0)], axis=1)
    row_of = {(series.point, series.quantity): row for row, series in enumerate(building.series)}
    for places in judge(_SLOW_RATES, list(row_of.values()), changes):
        quantity = RATE_CRITERIA[places.criterion].quantity.name
        rows = [row_of[point, quantity] for (point,) in places.points]
        yield _Expected(places, np.eye(len(row_of))[rows], partial(along, places.criterion, rows))


def _times(
    building: DailyBuilding, expected: _Expected
) -> Iterator[tuple[Level, SeriesKey, TimeToLimit]]:
    places, criterion = expected.places, CRITERIA[expected.places.criterion]
    # A movement often dies down within a month, so half of the second one must have been seen.
    half_month = building.conventions.month_days / 2 if criterion.period == "months" else inf
    rows = _wanted_places(building, expected)
    trend_toward = cache(partial(_trend, building, expected))  # levels may share a limit
    for level in _LEVELS if rows else ():
        limits = np.broadcast_to(
            places.limits(building, level, _DAYS), (len(places.points), len(_DAYS))
        )
        conditions = places.measure.conditions.items()
        if limits.min() == inf or any(level[0] >= g and not np.any(met) for g, met in conditions):
            continue
        utilisation = places.utilisation(building, level, _DAYS[None])
        if utilisation[:, 0, 0].max() >= 1:  # it has been reached already, here or elsewhere
            continue
        soon = limits[:, : ALARM_DAYS + 1].min(axis=1)
        goals = np.where(soon < inf, soon, limits.min(axis=1))
        for row in rows:
            days, earliest, latest = map(_crossing, utilisation[row, :3])
            certain = utilisation[row, 3, : ALARM_DAYS + 1].max() >= _CERTAIN_IF_STOPPED
            if goals[row] < inf and (trend := trend_toward(row, goals[row])):
                steady, surely = _along_trend(building, expected, level, row, trend)
                days = min(days, steady, surely)
                certain |= surely <= min(half_month, ALARM_DAYS)
            if days < inf:
                time = TimeToLimit(
                    limit=_limit(building, places.only(row), level, days),
                    days=days,
                    earliest_days=min(earliest, days),
                    latest_days=max(latest, days) if latest < inf else None,
                    confident=bool(certain) and days <= ALARM_DAYS,
                    derived=Derived(points=places.points[row], unit=criterion.unit),
                )
                driver = building.series[
                    abs(expected.weights[row] * building.daily[:, -1]).argmax()
                ]
                yield level, (driver.point, driver.quantity), time


def _wanted_places(building: DailyBuilding, expected: _Expected) -> list[int]:
    """Those that rest on working points. The limits on one point's own size are in its series."""
    places, depends = expected.places, expected.weights != 0
    failed = depends @ np.array([series.point in building.failed for series in building.series])
    return [
        row
        for row in np.flatnonzero(depends.any(axis=1) & ~failed).tolist()
        if places.criterion in RATE_CRITERIA or len(places.points[row]) > 1
    ]


def _trend(building: DailyBuilding, expected: _Expected, row: int, limit: float) -> Trend | None:
    """Of the place's readings, toward the movement that the limit comes to."""
    weights, conventions = expected.weights[row], building.conventions
    read = np.flatnonzero(building.read[weights != 0].all(axis=0))
    if len(read) < _LEAST_READINGS:
        return None
    value, share = weights @ building.daily, SHARE_OF_THE_DISTANCE
    uncertainty = building.series[weights.argmax()].uncertainty
    match CRITERIA[expected.places.criterion].period:
        case "slow":
            value -= value[-1 - conventions.slow_days]
            goal = max(limit * conventions.slow_days + uncertainty.margin, uncertainty.season)
            share = _SLOW_SHARE_OF_THE_DISTANCE
        case "months":
            value -= value[-1 - conventions.month_days]
            goal = max(2 * (limit + uncertainty.margin), uncertainty.two_months)
        case _:
            goal = max(limit - expected.places.measure.size[row, 0, 0] + value[-1], 0.0)
    return steady_rise(read + 1.0 - len(value), value[read], goal, share)


def _along_trend(
    building: DailyBuilding, expected: _Expected, level: Level, row: int, trend: Trend
) -> tuple[float, float]:
    """Days to the limit at the trend's rate, unless it is fading; and at the least it will do."""
    steady = LOOK_DAYS * (0.0 if trend.fading_per_day else trend.rate_per_day)
    place = expected.along(row, np.array([steady, trend.least_rise(LOOK_DAYS)]))
    (utilisation,) = place.utilisation(building, level, _DAYS[None])
    return _crossing(utilisation[0]), _crossing(utilisation[1])


def _crossing(utilisation: Floats) -> float:
    days = crossing(_DAYS, utilisation, 1.0)
    return inf if days is None else days


def _limit(building: DailyBuilding, place: Places, level: Level, days: float) -> Limit:
    """The one in force when it is reached."""
    values = [each.value if each else inf for (each,) in place.thresholds(building, level)]
    since = stage = building.stage[_DAYS[np.searchsorted(_DAYS, days)]]
    while since and values[since - 1] == values[stage]:
        since -= 1
    grade, trigger = level
    return Limit(
        criterion=place.criterion,
        value=values[stage],
        grade=None if trigger else grade,
        trigger=TRIGGERS[trigger] if trigger else None,
        from_ms=building.stages[since][0],
    )
