"""Compute the steady rate, in mm/day, at which each kind of criterion reaches each grade."""

from dataclasses import dataclass

import numpy as np

from settlewatch.criteria import CRITERIA, RATE_CRITERIA
from settlewatch.criteria.criterion import Period
from settlewatch.domain.arrays import Floats
from settlewatch.domain.assessment import LATCHED_FROM
from settlewatch.forecast.daily_building import GRADES, DailyBuilding
from settlewatch.forecast.grade.movement import Movement
from settlewatch.forecast.paths import extended, rate_places, size_places

HORIZONS_DAYS = (7, 30)
PAST_DAYS = np.arange(-27, 1)
PERIODS: tuple[Period, ...] = ("now", "slow", "months", "day", "run")
TOTALS, RATES = slice(3), slice(3, None)  # of PERIODS: those that add movement up, and the others

_TRIED_MM_PER_DAY = [0, 0.015, 0.04, 0.1, 0.25, 0.6, 1.5, 4, 10]
_FAST = _TRIED_MM_PER_DAY.index(1.5)
_AHEAD_DAYS = np.arange(1, max(HORIZONS_DAYS) + 1)
_JUDGED_DAYS = np.array([1, 2, 3, 4, 5, 6, 7, 12, 18, 24, 30])


@dataclass(frozen=True)
class RequiredRates:
    """Each is (HORIZONS_DAYS, PERIODS, GRADES). A utilisation is that of the worst place."""

    mm_per_day: Floats  # the least steady rate at which a limit is reached
    utilisation_if_stopped: Floats
    utilisation_if_fast: Floats
    utilisation_at_own_rates: Floats
    utilisation_if_jump_holds: Floats
    past_utilisation: Floats  # but this is (PERIODS, GRADES, PAST_DAYS)


def rates_to_reach_limits(
    building: DailyBuilding, movement: Movement, own_rates: Floats
) -> RequiredRates:
    """Try the building's present shape of movement at several rates, and interpolate."""
    rates = np.vstack([np.outer(_TRIED_MM_PER_DAY, movement.shape), own_rates]).T
    steady = movement.correction[:, None, None] + rates[:, :, None] * _AHEAD_DAYS
    jump = building.unconfirmed[:, None, None] * (_AHEAD_DAYS > 1)
    past, ahead = _worst_utilisations(building, np.concatenate([steady, jump], axis=1))
    reach = np.maximum.accumulate(ahead[:, :, : len(_TRIED_MM_PER_DAY)], axis=2)
    parts = ((1 - reach[:, :, :-1]) / np.maximum(np.diff(reach, axis=2), 1e-9)).clip(0, 1)
    needed = np.diff(_TRIED_MM_PER_DAY) @ parts
    # A grade that latches stands at the horizon if it is reached on any day up to it.
    latching = slice(GRADES.index(LATCHED_FROM), None)
    needed[:, latching] = np.minimum.accumulate(needed[:, latching], axis=-1)
    ahead[:, latching] = np.maximum.accumulate(ahead[:, latching], axis=-1)
    horizons = np.searchsorted(_JUDGED_DAYS, HORIZONS_DAYS)
    then = ahead[..., horizons].transpose(2, 3, 0, 1)
    mm_per_day = needed[..., horizons].transpose(2, 0, 1)
    return RequiredRates(mm_per_day, then[0], then[_FAST], then[-2], then[-1], past)


def _worst_utilisations(building: DailyBuilding, changes: Floats) -> tuple[Floats, Floats]:
    """Return (PERIODS, GRADES, PAST_DAYS), and (PERIODS, GRADES, paths, _JUDGED_DAYS)."""
    count = changes.shape[1]
    # The past is the same on every path, so it is judged on the first only.
    paths = np.append(0 * PAST_DAYS, np.repeat(np.arange(count), len(_JUDGED_DAYS)))[None]
    days = np.append(PAST_DAYS, np.tile(_JUDGED_DAYS, count))[None]
    values, today = extended(building.daily, changes), building.daily.shape[1] - 1
    worst = np.zeros((len(PERIODS), len(GRADES) + 1, days.size))
    # The last asks whether grade 2, once reached, stays within its dead band.
    asked = [*((grade, 1.0) for grade in GRADES), (2, building.conventions.release_share)]
    for places in (
        *size_places(building, values[:, paths, today + days]),
        *rate_places(building, RATE_CRITERIA, range(len(values)), values, paths, days),
    ):
        own = worst[PERIODS.index(CRITERIA[places.criterion].period)]
        for row, (grade, share) in zip(own, asked, strict=True):
            np.maximum(
                row, places.utilisation(building, (grade, 0), days, share).max((0, 1)), out=row
            )
    past = worst[..., : len(PAST_DAYS)]
    ahead = worst[..., len(PAST_DAYS) :].reshape(*worst.shape[:2], count, -1)
    return past[:, :-1], _with_dead_band(building, ahead[:, :-1], ahead[:, -1])


def _with_dead_band(building: DailyBuilding, reached: Floats, not_released: Floats) -> Floats:
    """Carry the utilisation of grade 2 on from day to day, within its dead band."""
    before = np.array([[building.grades.get(period, 1) > 1] for period in PERIODS], float)
    for day in range(reached.shape[3]):
        before = np.maximum(reached[:, 0, :, day], np.minimum(before, not_released[..., day]))
        reached[:, 0, :, day] = before
    return reached
