"""The network's inputs: the rates so far beside the rates that each grade requires.

So they suit any layout and any limits. There is one row for each of grades 2, 3 and 4, and the
same network reads each.
"""

import numpy as np
from numpy.typing import NDArray

from settlewatch.domain.arrays import Floats, Floats32
from settlewatch.forecast.daily_building import GRADES, RECENT_DAYS, DailyBuilding
from settlewatch.forecast.grade.movement import Movement, movement_of
from settlewatch.forecast.grade.required_rates import (
    HORIZONS_DAYS,
    PAST_DAYS,
    PERIODS,
    RATES,
    TOTALS,
    RequiredRates,
    rates_to_reach_limits,
)

STEPS = len(PAST_DAYS)
MOST_STEP_DAYS = 10  # between readings; training saw none rarer than weekly

# Lines and parabolas through the last days, as (days, degree).
_FITS = [(days, 1) for days in (2, 3, 5, 8, 14, 24)] + [(days, 2) for days in (6, 10, 16, 28)]
_SHORT, _USUAL, _LONG, _CURVED = map(_FITS.index, [(3, 1), (8, 1), (24, 1), (16, 2)])
_CURVES = np.array([degree == 2 for _, degree in _FITS])
_MOST_UTILISATION = 4.0
_FAR = -1.7  # by `_against`: under a fifth of the rate that is needed


def _fitters() -> Floats:
    """(3, _FITS, days): what gives today's value, rate and bend by each fit."""
    weights = np.zeros((3, len(_FITS), RECENT_DAYS))
    for index, (days, degree) in enumerate(_FITS):
        powers = np.vander(np.arange(1.0 - days, 1), degree + 1, increasing=True)
        weights[: degree + 1, index, -days:] = np.linalg.pinv(powers)
    return weights


_FITTERS = _fitters()


def inputs_of(building: DailyBuilding) -> tuple[Floats32, Floats32]:
    """The sequence (GRADES, STEPS, channels) and the summary (GRADES, values)."""
    movement = movement_of(building)
    required = rates_to_reach_limits(
        building, movement, building.daily[:, -RECENT_DAYS:] @ _FITTERS[1, _USUAL]
    )
    summary = [
        *_chances_by_fit(movement, required),
        _standing(building, required),
        np.tile(_character(building, movement), (len(GRADES), 1)),
    ]
    sequence = _sequence(building, movement, required)
    return sequence.astype(np.float32), np.hstack(summary, dtype=np.float32)


def is_far(summary: Floats32) -> NDArray[np.bool_]:
    """Whether every fit falls far short of the grade."""
    return summary[:, : (len(HORIZONS_DAYS) + 1) * len(_FITS)].max(axis=1) < _FAR


def _near(utilisation: Floats) -> Floats:
    """Zero at the limit, and finest there."""
    return np.arcsinh(8 * (np.minimum(utilisation, _MOST_UTILISATION) - 1)) / 2


def _against(rates: Floats, needed: Floats, noise: float) -> Floats:
    """(GRADES, rates): zero where a rate is the needed one, and about -2 to 2."""
    return np.arcsinh(4 * (rates - needed[:, None]) / (abs(rates) + needed[:, None] + noise))


def _least(required: RequiredRates) -> tuple[Floats, Floats]:
    """The mean rate that reaches a total by each horizon, and the rate that is itself a limit."""
    return required.mm_per_day[:, TOTALS].min(axis=1), required.mm_per_day[0, RATES].min(axis=0)


def _sequence(building: DailyBuilding, movement: Movement, required: RequiredRates) -> Floats:
    course_mm, noise_mm = movement.course_mm, movement.noise_mm
    rates, line = np.diff(course_mm)[-STEPS:], _FITTERS[1, _USUAL] @ course_mm
    scale = abs(line) + noise_mm / 2
    totals, quick = _least(required)
    channels = [
        *(_against(rates, needed, noise_mm) for needed in (*totals, quick)),
        *(_near(required.past_utilisation[periods].max(axis=0)) for periods in (TOTALS, RATES)),
        np.arcsinh(rates / scale),
        np.arcsinh((course_mm[-STEPS:] - line * PAST_DAYS) / scale) / 2,
        building.read[:, -STEPS:].mean(axis=0),
        np.linspace(-1, 1, STEPS),
    ]
    return np.stack(np.broadcast_arrays(*channels), axis=2)


def _chances_by_fit(movement: Movement, required: RequiredRates) -> list[Floats]:
    """Each (GRADES, fits): where each fit would go, against what is needed."""
    levels, slopes, bends = _FITTERS @ movement.course_mm
    totals, quick = _least(required)
    # A movement that slows comes to rest; it does not turn back as a parabola would.
    means = {d: np.maximum(slopes + bends * d, slopes / 4) + levels / d for d in HORIZONS_DAYS}
    soon = slopes + bends * HORIZONS_DAYS[0]
    # A daily rate passes its limit by a gauge's noise too.
    gaps = (quick[:, None] - soon[[_SHORT, _USUAL, _CURVED]]) / movement.gauge_noise_mm
    return [
        *(
            _against(means[days], needed, movement.noise_mm / days)
            for days, needed in zip(HORIZONS_DAYS, totals, strict=True)
        ),
        _against(soon, quick, movement.noise_mm),
        np.arcsinh(gaps) / 2,
    ]


def _standing(building: DailyBuilding, required: RequiredRates) -> Floats:
    """(GRADES, values): how each kind of criterion stands, now and on simple assumptions."""
    grades = np.array(GRADES)
    utilisations = [
        required.past_utilisation[..., -1],
        *required.utilisation_if_stopped[:, TOTALS],
        *required.utilisation_at_own_rates,
        required.utilisation_if_fast[:, PERIODS.index("months")],
        *(
            required.utilisation_if_jump_holds[0, periods].max(axis=0)
            for periods in (TOTALS, RATES)
        ),
    ]
    rows = [
        *np.log(required.mm_per_day.transpose(1, 0, 2) + 0.01) / 2,
        _near(np.vstack(utilisations)),
        *(building.grades.get(period, 1) >= grades for period in PERIODS),
        building.grade >= grades,
        np.eye(len(GRADES)),
    ]
    return np.vstack(rows).T


def _character(building: DailyBuilding, movement: Movement) -> Floats:
    """Of the movement and its readings, whatever the grade."""
    _, slopes, bends = _FITTERS @ movement.course_mm
    shape, noise_mm = movement.shape, movement.noise_mm
    scale = abs(slopes[_USUAL]) + noise_mm / 4
    values = [
        *np.arcsinh(slopes / scale),
        *np.arcsinh(10 * bends[_CURVES] / scale),
        *np.arcsinh(slopes[[_SHORT, _USUAL, _LONG]] / 0.05) / 2,
        np.arcsinh(slopes[_USUAL] / noise_mm),
        np.log(noise_mm / 0.1) / 2,
        np.log(movement.gauge_noise_mm / 0.1) / 2,
        np.log(building.step_days),
        all(series.surveyed for series in building.series),
        min(building.ages_days.max() / STEPS, 1),
        np.arcsinh(building.unconfirmed @ shape / (shape @ shape)),
        shape[abs(shape).argmax()] < 0,
    ]
    return np.array(values)
