"""The outlook of a recorded series: its forecast, the days to its limits, and where it may end."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from settlewatch.domain.arrays import Floats
from settlewatch.forecast.limits.arrival import LOOK_DAYS, Arrival, arrival
from settlewatch.forecast.series.curves import final_settlements, inverse_velocity_days
from settlewatch.forecast.series.history import History
from settlewatch.forecast.series.prediction import Forecast, look_ahead

STEPS_DAYS = (1, 3, 7, 30)

_DRAWN_POINTS = 800


@dataclass(frozen=True)
class SeriesOutlook:
    days: Floats
    steps: Forecast  # on `days`
    path_days: Floats
    path: Forecast  # closely spaced, for drawing
    arrivals: dict[float, Arrival]  # by limit
    final: dict[str, float]
    inverse_velocity_days: float | None


def series_outlook(
    history: History, model: str, days: Sequence[float] = (), limits: Sequence[float] = ()
) -> SeriesOutlook:
    """Without `days`: 1, 3, 7 and 30, and further for a series that is seldom read.

    A limit is approached from the first reading.
    """
    ahead = np.array(days or _usual_days(history), dtype=float)
    path_days = np.linspace(0, ahead.max(), _DRAWN_POINTS)
    daily = daily_medians(history)
    far = look_ahead(history, LOOK_DAYS, model) if limits else None
    return SeriesOutlook(
        days=ahead,
        steps=look_ahead(history, ahead, model),
        path_days=path_days,
        path=look_ahead(history, path_days, model),
        arrivals={x: arrival(daily, far, x, history.value[0]) for x in limits} if far else {},
        final=final_settlements(daily.day, daily.value),
        inverse_velocity_days=inverse_velocity_days(daily.day, daily.value),
    )


def _usual_days(history: History) -> list[int]:
    step_days = history.step_days if len(history.day) > 2 else 0
    further = [days for days in (90, 365) if days / 20 <= step_days and days <= history.span_days]
    return [*STEPS_DAYS, *further]


def daily_medians(history: History) -> History:
    """Of each 24 hours back from the last reading, which evens out the daily cycle."""
    starts = np.flatnonzero(np.diff(np.ceil(history.day), prepend=-np.inf))
    if 2 * len(starts) > len(history.day):
        return history
    day = np.add.reduceat(history.day, starts) / np.diff(starts, append=len(history.day))
    return History(day, np.array([np.median(part) for part in np.split(history.value, starts[1:])]))
