"""Whether a point is moving steadily enough, and far enough, to count on its going on."""

from dataclasses import dataclass
from itertools import pairwise
from math import log
from statistics import median

import numpy as np

from settlewatch.domain.arrays import Floats

_WINDOWS_DAYS = np.array([4, 6, 9, 12, 15, 18, 22, 30, 45, 60, 90, 135, 200, 365])
_PARTS = 3
# Weather and seasons move a gauge too. A trend has covered this share of the distance to the goal,
SHARE_OF_THE_DISTANCE = 0.4
# this share of the goal itself,
_SHARE_OF_THE_GOAL = 0.05
# and this many times the most that the point has lately fallen back within as long a time;
# the lesser figure once the rise nears half the goal, so that a restless point is not too late.
_TIMES_ITS_SWING = (2.0, 3.0)
_SWING_READINGS = 120


@dataclass(frozen=True)
class Trend:
    level: float  # at the last reading, free of its scatter
    rate_per_day: float
    uncertainty: float  # the share of the rate that scatter could explain
    fading_per_day: float  # 0 unless it is plainly slowing

    def least_rise(self, days: Floats) -> Floats:
        fading = self.fading_per_day
        reach = -np.expm1(-fading * days) / fading if fading else days
        return self.rate_per_day * (1 - self.uncertainty) * reach


def steady_rise(
    day: Floats, value: Floats, goal: float, share_of_the_distance: float = SHARE_OF_THE_DISTANCE
) -> Trend | None:
    """The shortest recent stretch with a large rise toward `goal` that kept on throughout.

    Values count from 0. A step, a spike, a swing of the weather and a movement that has stopped
    all fail this.
    """
    firsts = np.searchsorted(day, day[-1] - _WINDOWS_DAYS - 0.5)
    firsts = np.unique(np.minimum(firsts, len(day) - _PARTS - 1))[::-1]
    for first in firsts[firsts >= 0]:
        # A few readings can line up by chance, so they have to show more.
        share = share_of_the_distance * (1 + 1 / (len(day) - 1 - first))
        least = max(share * (goal - value[first]), _SHARE_OF_THE_GOAL * goal)
        if value[-1] - value[first] < least or not (trend := _fit(day[first:], value[first:])):
            continue
        moved = trend.rate_per_day * (day[-1] - day[first])
        low, high = _TIMES_ITS_SWING
        swing = _swing(value[: first + 1], len(day) - first)
        if moved > max(0.9 * least, min(max(0.45 * goal, low * swing), high * swing)):
            return trend
    return None


def _swing(value: Floats, readings: int) -> float:
    """The largest recent fall within that many readings, leaving out spikes."""
    value = value[-_SWING_READINGS:]
    lag = min(readings, len(value) // 2)
    if lag < 2:
        return 0.0
    smooth = np.sort([value[:-2], value[1:-1], value[2:]], 0)[1]
    gains = np.diff(smooth)
    # A single fall, such as a re-levelling, is a step and no swing.
    smooth = np.cumsum(np.maximum(gains, -5 * np.abs(gains).mean())) if len(gains) else smooth
    ends = np.arange(len(smooth))[:, None]
    return float((smooth[np.maximum(ends - np.arange(lag), 0)] - smooth[:, None]).max())


def _fit(day: Floats, value: Floats) -> Trend | None:
    rate, span_days = _median_slope(day, value), float(day[-1] - day[0])
    rest = value - rate * (day - day[-1])
    spread = median(np.abs(rest - median(rest.tolist())).tolist())
    if rate * span_days <= 10 * spread:
        return None
    cuts = [round(part * (len(day) - 1) / _PARTS) for part in range(_PARTS + 1)]
    rates = [_median_slope(day[a : b + 1], value[a : b + 1]) for a, b in pairwise(cuts)]
    if min(rates) < 0.3 * rate or rates[-1] < 0.5 * rate:
        return None
    level, noise = median(rest[-3:].tolist()), spread / (rate * span_days)
    if rates == sorted(rates, reverse=True) and rates[0] - rates[-1] > rate * (0.1 + 10 * noise):
        return Trend(level, rates[-1], 3 * noise, log(rates[0] / rates[-1]) / span_days)
    return Trend(level, rate, max(3 * noise, 1 - rates[-1] / rate), 0.0)


def _median_slope(day: Floats, value: Floats) -> float:
    """Theil and Sen's slope, over pairs half the stretch apart when there are many."""
    if len(day) > 12:
        half = len(day) // 2
        return median(((value[half:] - value[:-half]) / (day[half:] - day[:-half])).tolist())
    spans = day[:, None] - day
    return median(((value[:, None] - value)[spans > 0] / spans[spans > 0]).tolist())
