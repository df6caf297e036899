"""Criteria on rates of settlement and tilt. They come from daily values, so change once a day."""

from collections.abc import Sequence
from itertools import accumulate
from math import sqrt

import numpy as np

from settlewatch.config.limits import Conventions
from settlewatch.criteria.criterion import (
    SETTLEMENT_POINTS,
    History,
    Measure,
    Requirements,
    rate_criterion,
)
from settlewatch.criteria.elementwise import (
    Values,
    agreed,
    maximum,
    minimum,
    only_if,
    unless,
    where,
)
from settlewatch.instruments.settlement import SETTLEMENT
from settlewatch.instruments.tilt import TILT

_TILT_SENSOR: Requirements = {"no-tilt-sensor": lambda layout: layout.points[TILT.name]}
_TINY = 1e-9  # stands for zero as a divisor
_ROUNDING = 1e-4  # of a change in a month: exactly the converging share is not converging


@rate_criterion("mm/day", SETTLEMENT, "day", SETTLEMENT_POINTS)
def daily_rate(history: History, conventions: Conventions) -> Measure | None:
    """The latest rate, as far as it does not just undo the day before.

    A survey's rate counts once the next survey has not taken it back. It sets the grade only
    during works.
    """
    if not (rates := history.daily_rates):
        return None
    earlier, before, last = (0.0, 0.0, *rates)[-3:]
    surveyed = history.surveyed
    rate = where(surveyed, agreed(before, before + last), last) if len(rates) > 1 else last
    return Measure(
        rate,
        abs(agreed(rate, before + where(surveyed, earlier, last))),
        significance=_significance(rates, history.uncertainty.day),
        conditions={2: only_if(history.works)},
    )


@rate_criterion("mm/day", SETTLEMENT, "run", SETTLEMENT_POINTS)
def sustained_rate(history: History, conventions: Conventions) -> Measure | None:
    """The rate that each day of a run reached. It sets the grade in works, unless converging."""
    run = history.daily_rates[-conventions.run_days :]
    if len(run) < conventions.run_days:
        return None
    slowest = agreed(minimum(*run), maximum(*run))
    converging = abs(run[-1]) < conventions.converging_share * abs(run[0]) - 1e-6
    return Measure(
        slowest,
        abs(slowest),
        significance=_significance(history.daily_rates, history.uncertainty.day),
        conditions={2: where(history.works, unless(converging), 0.0)},
    )


@rate_criterion("mm/day", SETTLEMENT, "slow", SETTLEMENT_POINTS)
def slow_rate(history: History, conventions: Conventions) -> Measure | None:
    """The mean rate over `slow_days`. Like its standard, it counts settlement and not heave."""
    if (change_mm := history.slow_change) is None:
        return None
    return Measure(
        maximum(change_mm, 0.0) / conventions.slow_days,
        (change_mm - history.uncertainty.margin) / conventions.slow_days,
        significance=_ratio(change_mm, history.uncertainty.season),
    )


@rate_criterion("mm/month", SETTLEMENT, "months", SETTLEMENT_POINTS)
def monthly_rate(history: History, conventions: Conventions) -> Measure | None:
    """The settlement that each of two months reached.

    It gives at most grade 2 while those months hold works, and at most grade 3 if converging.
    """
    if (months := history.two_months) is None:
        return None
    earlier_mm, later_mm = months
    slowest_mm = minimum(earlier_mm, later_mm)
    size_mm = slowest_mm - history.uncertainty.margin
    after_works = only_if(history.days_since_works >= 2 * conventions.month_days)
    fastest_mm = earlier_mm
    if np.any(minimum(size_mm, after_works) > 0):  # only for speed
        # A movement seldom starts on a period's first day, so its fastest month is sought.
        fastest_mm = maximum(earlier_mm, _highest_without_spikes(history.rolling_months()))
    return Measure(
        maximum(slowest_mm, 0.0),
        size_mm,
        significance=_ratio(earlier_mm + later_mm, history.uncertainty.two_months),
        conditions={3: after_works, 4: _persistence(fastest_mm, later_mm, conventions)},
    )


@rate_criterion("mm/m/day", TILT, "run", _TILT_SENSOR)
def tilt_rate(history: History, conventions: Conventions) -> Measure | None:
    """The rate that each day of a run reached."""
    run = history.daily_rates[-conventions.run_days :]
    if len(run) < conventions.run_days:
        return None
    rates = _along_their_sum(run)
    slowest = maximum(minimum(*rates), 0.0)
    return Measure(slowest, slowest, significance=_significance(rates, history.uncertainty.day))


@rate_criterion("mm/m/month", TILT, "months", _TILT_SENSOR)
def tilt_growth(history: History, conventions: Conventions) -> Measure | None:
    """The growth that each of two months reached, unless it is converging."""
    if (months := history.two_months) is None:
        return None
    earlier, later = _along_their_sum(months)
    slowest = maximum(minimum(earlier, later), 0.0)
    significance = _ratio(earlier + later, history.uncertainty.two_months)
    persistence = _persistence(earlier, later, conventions)
    return Measure(slowest, slowest, significance=minimum(significance, persistence))


def _ratio(change: Values, least: Values) -> Values:
    return change / maximum(least, _TINY)


def _significance(rates: Sequence[Values], uncertainty: Values) -> Values:
    """Return the most that the last day, or the last few together, moved beyond the noise."""
    sums = enumerate(accumulate(reversed(rates)), 1)
    return _ratio(maximum(*(abs(total) / sqrt(days) for days, total in sums)), uncertainty)


def _persistence(earlier: Values, later: Values, conventions: Conventions) -> Values:
    """Return 1 or more for a movement that is "not converging"."""
    return _ratio(later + _ROUNDING, conventions.converging_share * earlier)


def _along_their_sum(changes: Sequence[Values]) -> list[Values]:
    """Project vectors on their common direction, so that rocking to and fro is no movement."""
    total = sum(changes)
    return [_ratio((change * total.conjugate()).real, abs(total)) for change in changes]


def _highest_without_spikes(series: Values) -> Values:
    """Return the highest median of three neighbours, along the last axis."""
    first, second, third = series[..., :-2], series[..., 1:-1], series[..., 2:]
    medians = maximum(minimum(first, second), minimum(maximum(first, second), third))
    return medians.max(axis=-1, initial=0.0)
