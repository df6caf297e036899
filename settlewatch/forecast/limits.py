"""Days until a limit is reached, and whether that is sure enough to alarm on."""

from dataclasses import dataclass

import numpy as np

from settlewatch.forecast.arrays import Floats, Indices
from settlewatch.forecast.history import History
from settlewatch.forecast.prediction import Forecast
from settlewatch.forecast.situation import AHEAD_DAYS
from settlewatch.forecast.trend import steady_rise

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


def arrival(history: History, path: Forecast, limit: float, datum: float = 0.0) -> Arrival:
    """`path` is the forecast on LOOK_DAYS, and the limit is approached from `datum`."""
    side = 1.0 if limit >= datum else -1.0
    goal = side * limit
    fast, slow = (path.upper, path.lower) if side > 0 else (path.lower, path.upper)
    edges = fast, path.median, slow
    earliest, days, latest = (crossing(LOOK_DAYS, side * edge, goal) for edge in edges)
    trend = steady_rise(history.day, side * (history.value - datum), abs(limit - datum))
    if trend is None or days == 0:
        return Arrival(days, earliest, latest, confident=trend is not None)
    left = max(float(abs(limit - datum)) - trend.level, 0.0)
    # The models expect most movements to fade. One that shows no sign of it is timed at its rate.
    if not trend.fading_per_day and left <= LOOK_DAYS[-1] * trend.rate_per_day:
        steady = max(left / trend.rate_per_day + float(history.day[-1]), _SOONEST_DAYS)
        days = min(steady, np.inf if days is None else days)
        earliest = min(days, np.inf if earliest is None else earliest)
    soon = days is not None and days <= ALARM_DAYS
    return Arrival(
        days, earliest, latest, soon and bool(left <= trend.sure_rise(LOOK_DAYS)[ALARM_DAYS])
    )


def crossing(day: Floats | Indices, value: Floats, goal: float) -> float | None:
    reached = np.flatnonzero(value >= goal)
    if not len(reached):
        return None
    pair = slice(max(reached[0] - 1, 0), reached[0] + 1)
    return float(np.interp(goal, value[pair], day[pair]))
