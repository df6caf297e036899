"""Days until a limit is reached, and whether that is certain enough to alarm on."""

from dataclasses import dataclass

import numpy as np

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.forecast.daily_building import AHEAD_DAYS
from settlewatch.forecast.limits.trend import steady_rise
from settlewatch.forecast.series.history import History
from settlewatch.forecast.series.prediction import Forecast

ALARM_DAYS = 30
LOOK_DAYS = np.arange(AHEAD_DAYS + 1.0)

_SOONEST_DAYS = 0.1  # 0 is kept for a limit that has been reached


@dataclass(frozen=True)
class Arrival:
    """None: not within the days looked at."""

    days: float | None
    earliest_days: float | None
    latest_days: float | None
    confident: bool


def arrival(
    history: History,
    path: Forecast,
    limit: float,
    datum: float = 0.0,
    held_days: tuple[float, float] = (0.0, AHEAD_DAYS),
) -> Arrival:
    """`path` is the forecast on LOOK_DAYS, and the limit is approached from `datum`.

    It holds only between the two `held_days`.
    """
    start, end = held_days
    side = 1.0 if limit >= datum else -1.0
    fast, slow = (path.upper, path.lower) if side > 0 else (path.lower, path.upper)
    day = np.unique(LOOK_DAYS.clip(start, end))
    earliest, days, latest = (
        crossing(day, side * np.interp(day, LOOK_DAYS, edge), side * limit)
        for edge in (fast, path.median, slow)
    )
    if latest == start > 0:  # it is past the limit already when that comes into force
        return Arrival(start, start, start, confident=start <= ALARM_DAYS)
    trend = steady_rise(history.day, side * (history.value - datum), abs(limit - datum))
    if trend is None or days == 0:
        return Arrival(days, earliest, latest, confident=trend is not None)
    left = max(float(abs(limit - datum)) - trend.level, 0.0)
    # The models expect most movements to fade. One that shows no sign of it is timed at its rate.
    if not trend.fading_per_day and left <= end * trend.rate_per_day:
        steady = max(left / trend.rate_per_day + float(history.day[-1]), start, _SOONEST_DAYS)
        days = min(steady, np.inf if days is None else days)
        earliest = min(days, np.inf if earliest is None else earliest)
    soon = days is not None and days <= ALARM_DAYS
    certain = left <= trend.least_rise(np.array(min(end, ALARM_DAYS)))
    return Arrival(days, earliest, latest, soon and bool(certain))


def crossing(day: Floats | Indices, value: Floats, goal: float) -> float | None:
    reached = np.flatnonzero(value >= goal)
    if not len(reached):
        return None
    pair = slice(max(reached[0] - 1, 0), reached[0] + 1)
    return float(np.interp(goal, value[pair], day[pair]))
