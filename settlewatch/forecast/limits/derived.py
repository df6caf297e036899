"""Days to the limits on what follows from the points' values: shape, lean and slow rates."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import inf

import numpy as np

from settlewatch.domain.arrays import Floats
from settlewatch.domain.assessment import Limit
from settlewatch.domain.outlook import Derived, TimeToLimit
from settlewatch.forecast.limits.arrival import ALARM_DAYS, LOOK_DAYS, crossing
from settlewatch.forecast.limits.trend import SHARE_OF_THE_WAY, Trend, steady_rise
from settlewatch.forecast.series.prediction import Forecast
from settlewatch.forecast.shares import courses, limits_on, shares
from settlewatch.forecast.situation import GRADES, TRIGGERS, Places, Situation, Span

type Key = tuple[str, str]  # point and quantity

_SPANS: tuple[Span, ...] = ("size", "slow", "months")
_LEVELS = len(GRADES) + len(TRIGGERS)
_DAYS = np.concatenate([np.arange(61), np.arange(65, len(LOOK_DAYS), 10)])
_LEAST_READINGS = 4
# By the time a slow rate is judged, months of readings show how far the weather moves the point.
_SLOW_SHARE_OF_THE_WAY = 0.25
# A slow rate can pass its limit with no more movement, once the record is long enough to judge.
_SURE_WHEN_STILL = 1.15


def derived_limits(
    situation: Situation, paths: Mapping[Key, Forecast]
) -> dict[Key, list[TimeToLimit]]:
    """For each criterion and level, the place expected there first; by the track that drives it.

    `paths` are the tracks' forecasts on LOOK_DAYS. A track without one stays where it is.
    """
    bands = np.zeros((3, len(situation.tracks), len(LOOK_DAYS) - 1))
    for index, key in enumerate(situation.tracks):
        if path := paths.get(key):
            edges = path.median, path.lower, path.upper
            bands[:, index] = [edge[1:] - path.median[0] for edge in edges]
    first: dict[tuple[str, int], tuple[Key, TimeToLimit]] = {}
    # Until a suspect reference is surveyed, only the differences between gauges are known.
    spans = _SPANS[:1] if situation.reference_moved else _SPANS
    for span in filter(situation.places.__contains__, spans):
        found = sorted(_ways(situation, span, bands), key=lambda each: _urgency(each[2]))
        for level, key, way in found:
            first.setdefault((way.limit.criterion, level), (key, way))
    by_track = defaultdict(list)
    for (criterion, level), (key, way) in first.items():
        worse = first.get((criterion, level + 1)) if level + 1 < len(GRADES) else None
        if not worse or _urgency(worse[1]) > _urgency(way):
            by_track[key].append(way)
    return by_track


def _urgency(way: TimeToLimit) -> tuple[bool, float]:
    return not way.confident, inf if way.days is None else way.days


def _ways(
    situation: Situation, span: Span, bands: Floats
) -> Iterator[tuple[int, Key, TimeToLimit]]:
    places = situation.places[span]
    today = places.weights @ situation.daily[:, -1] + places.offsets
    side = np.where((span == "size") & (today < 0), -1.0, 1.0)[:, None]
    rises = _rises(side * places.weights, bands)
    if span == "size":  # sizes count either way, so a wide edge would reach the other side
        rises = np.maximum(rises, -abs(today)[:, None])
    values = courses(situation, span, side * rises)
    share = shares(situation, span, values, _DAYS, _LEVELS)
    limits = limits_on(places, _DAYS)
    # A movement often dies down within a month, so half of the second one must have been seen.
    sure_days = min(situation.conventions.month_days / 2 if span == "months" else inf, ALARM_DAYS)
    for level, row in _still_ahead(situation, span, limits, share[:, 0, :, 0]):
        place, goal = places.names[row], float(limits[level, row, : ALARM_DAYS + 1].min())
        goal = goal if goal < inf else float(limits[level, row].min())
        days, earliest, latest = map(_crossing, share[level, :3, row])
        sure = share[level, 3, row, : ALARM_DAYS + 1].max() >= _SURE_WHEN_STILL
        if trend := _trend(situation, span, row, side[row, 0], goal):
            steady, surely = _along(situation, span, level, row, side[row, 0], trend)
            days, sure = min(days, steady, surely), sure or surely <= sure_days
        if days < inf:
            way = TimeToLimit(
                limit=_limit(places, level, row, days),
                days=days,
                earliest_days=min(earliest, days),
                latest_days=max(latest, days) if latest < inf else None,
                confident=bool(sure) and days <= ALARM_DAYS,
                derived=Derived(points=place.points, unit=place.unit),
            )
            driven = abs(places.weights[row] * situation.daily[:, -1])
            yield level, situation.tracks[driven.argmax()], way


def _rises(weights: Floats, bands: Floats) -> Floats:
    """(4, places, days): expected, fast, slow, and the lesser of slow and standing still.

    The tracks' errors are added as if they were independent.
    """
    median, lower, upper = bands
    adding, taking = weights.clip(0) ** 2, weights.clip(None, 0) ** 2
    above, below = (upper - median) ** 2, (median - lower) ** 2
    expected = weights @ median
    fast = expected + np.sqrt(adding @ above + taking @ below)
    slow = expected - np.sqrt(adding @ below + taking @ above)
    return np.array([expected, fast, slow, np.minimum(slow, 0)])


def _still_ahead(
    situation: Situation, span: Span, limits: Floats, share_today: Floats
) -> list[list[int]]:
    """Levels and places. A level that its criterion has reached elsewhere is no news."""
    places = situation.places[span]
    criteria = np.array([place.criterion for place in places.names])
    reached = (share_today >= 1) @ (criteria[:, None] == criteria)
    # The limits on one point's own size are in its track.
    derived = [span != "size" or len(place.points) > 1 for place in places.names]
    lost = (places.weights != 0) @ situation.lost
    wanted = ~reached & derived & ~lost & (limits.min(axis=2) < inf)
    found: list[list[int]] = np.argwhere(wanted).tolist()
    return found


def _trend(situation: Situation, span: Span, row: int, side: float, limit: float) -> Trend | None:
    """Of the place's readings, toward the movement that the limit comes to."""
    places, conventions = situation.places[span], situation.conventions
    weights = side * places.weights[row]
    value = weights @ situation.daily
    if span == "size":
        goal = limit - side * places.offsets[row]
    elif span == "slow":
        value -= value[-1 - conventions.slow_days]
        goal = limit * conventions.slow_days + places.margins[row]
    else:
        value -= value[-1 - conventions.month_days]
        goal = 2 * (limit + places.margins[row])
    read = np.flatnonzero(situation.read[weights != 0].all(axis=0))
    if len(read) < _LEAST_READINGS:
        return None
    day = read + 1.0 - len(value)
    share = _SLOW_SHARE_OF_THE_WAY if span == "slow" else SHARE_OF_THE_WAY
    return steady_rise(day, value[read], max(goal, places.doubts[row]), share)


def _along(
    situation: Situation, span: Span, level: int, row: int, side: float, trend: Trend
) -> tuple[float, float]:
    """Days to the limit at the trend's rate, unless it is fading; and at the least it will do."""
    ahead = LOOK_DAYS[1:]
    steady = ahead * (0.0 if trend.fading_per_day else trend.rate_per_day)
    alone = replace(situation, places={span: situation.places[span].only(row)})
    values = courses(alone, span, side * np.array([steady, trend.sure_rise(ahead)])[:, None])
    share = shares(alone, span, values, _DAYS, _LEVELS)[level, :, 0]
    return _crossing(share[0]), _crossing(share[1])


def _crossing(share: Floats) -> float:
    days = crossing(_DAYS, share, 1.0)
    return inf if days is None else days


def _limit(places: Places, level: int, row: int, days: float) -> Limit:
    """The one in force when it is reached."""
    day = _DAYS[np.searchsorted(_DAYS, days)]
    values = places.limits[:, int(places.capped[day]), level, row]
    since = stage = places.stage[day]
    while since and values[since - 1] == values[stage]:
        since -= 1
    return Limit(
        criterion=places.names[row].criterion,
        value=float(values[stage]),
        grade=GRADES[level] if level < len(GRADES) else None,
        trigger=None if level < len(GRADES) else TRIGGERS[level - len(GRADES)],
        from_ms=places.from_ms[since],
    )
