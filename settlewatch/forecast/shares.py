"""The criteria on many courses of the tracks at once, each as a share of its limit.

This is the arithmetic of `assess` for daily values, without its memory of what was reached.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from settlewatch.config.limits import Conventions
from settlewatch.domain.arrays import Floats, Indices
from settlewatch.forecast.situation import GRADES, Places, Situation, Span

_TINY = 1e-6


def courses(situation: Situation, span: Span, changes: Floats) -> Floats:
    """(courses, places, days): the places' past, and then each of `changes` from tomorrow on."""
    places = situation.places[span]
    past = places.weights @ situation.daily + places.offsets[:, None]
    values = np.empty((len(changes), len(past), past.shape[1] + changes.shape[2]))
    values[..., : past.shape[1]] = past
    np.add(past[:, -1:], changes, out=values[..., past.shape[1] :])
    return values


def shares(situation: Situation, span: Span, values: Floats, days: Indices, levels: int) -> Floats:
    """(levels, courses, places, days), for the first `levels` of GRADES and TRIGGERS.

    `values` are from `courses`, and `days` count from today.
    """
    places = situation.places[span]
    size, believed = _measures(situation, span, values, days)
    found = np.minimum(size / limits_on(places, days)[:levels, None], believed)
    if span == "months":
        worst = GRADES.index(4)
        at = days + situation.daily.shape[1] - 1
        found[worst] = np.minimum(found[worst], _pace(values, at, situation.conventions))
    return found


def limits_on(places: Places, days: Indices) -> Floats:
    """(levels, places, days)"""
    days = np.maximum(days, 0)
    return places.limits[places.stage[days], places.capped[days].astype(int)].transpose(1, 2, 0)


def _measures(
    situation: Situation, span: Span, values: Floats, days: Indices
) -> tuple[Floats, Floats]:
    """What is held against the limits, and how far it stands out from the weather (1: just).

    Both are (courses, places, days).
    """
    places, conventions = situation.places[span], situation.conventions
    at, age_days = days + situation.daily.shape[1] - 1, days + places.ages_days[:, None]
    margins, doubts = places.margins[:, None], np.maximum(places.doubts, _TINY)[:, None]

    def change(length: int, earlier: int = 0) -> Floats:
        return values[..., at - earlier] - values[..., at - earlier - length]

    match span:
        case "size":
            size = abs(values[..., at])
            return size, np.full_like(size, np.inf)
        case "day" | "run":
            lengths = range(1, conventions.run_days + 1)
            moved = np.max([abs(change(n)) / n**0.5 for n in lengths], axis=0)
            run = np.array([change(1, n - 1) for n in (lengths if span == "run" else (1,))])
            return np.maximum(run.min(axis=0), -run.max(axis=0)), moved / doubts
        case "slow":
            length = conventions.slow_days
            moved = change(length) * (age_days >= length)
            return (moved - margins) / length, moved / doubts
        case "months":
            length = conventions.month_days
            first, second = change(length, length), change(length)
            known = age_days >= length + conventions.shortest_month_days
            return (np.minimum(first, second) - margins) * known, (first + second) / doubts


def _pace(values: Floats, at: Indices, conventions: Conventions) -> Floats:
    """1 or more while the movement is "not converging", which grade 4 asks for."""
    length = conventions.month_days
    values = values[..., at.min() - 2 * length - 1 :]
    at = at - at.min() + length + 1
    months = values[..., length:] - values[..., :-length]
    smooth = (months[..., :-2] + months[..., 1:-1] + months[..., 2:]) / 3
    fastest = sliding_window_view(smooth, length, axis=2)[:, :, at - length - 1].max(axis=3)
    return months[..., at] / (conventions.converging_share * np.maximum(fastest, _TINY))
