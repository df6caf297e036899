"""The network's inputs, which suit any layout and any limits.

The criteria come down to one question: how fast must the present movement go on to reach the
grade? The network sees those rates beside the rates so far. There is one row for each of grades
2, 3 and 4, and the same network reads each.
"""

import numpy as np
from numpy.typing import NDArray

from settlewatch.forecast.arrays import Floats, Floats32
from settlewatch.forecast.grade.movement import Movement, movement_of
from settlewatch.forecast.shares import courses, shares
from settlewatch.forecast.situation import GRADES, RECENT_DAYS, Situation, Span

HORIZONS_DAYS = (7, 30)
MOST_STEP_DAYS = 10  # between readings; training saw none rarer than weekly
STEPS = 28  # the days that the network reads
SPANS: tuple[Span, ...] = ("size", "slow", "months", "day", "run")

_TOTALS = 3  # the first of SPANS, which add up movement; the others judge its rate
_RATES_MM_PER_DAY = np.array([0, 0.015, 0.04, 0.1, 0.25, 0.6, 1.5, 4, 10])
_FAST, _MONTHS = 6, SPANS.index("months")
_JUDGED_DAYS = np.array([1, 2, 3, 4, 5, 6, 7, 12, 18, 24, 30])
_PAST_DAYS = np.arange(1 - STEPS, 1)
_AT_HORIZONS = np.searchsorted(_JUDGED_DAYS, HORIZONS_DAYS)
_AHEAD_DAYS = np.arange(1, max(HORIZONS_DAYS) + 1)
_LINE_DAYS = (2, 3, 5, 8, 14, 24)
_CURVE_DAYS = (6, 10, 16, 28)
_MOST_SHARE = 4.0
_FAR = -1.7


def _fits() -> list[Floats]:
    """Each (fits, days): today's value and rate by lines and parabolas, and the parabolas' bend."""
    rows: list[list[Floats]] = [[], [], []]
    for days, degree in [(days, 1) for days in _LINE_DAYS] + [(days, 2) for days in _CURVE_DAYS]:
        fit = np.linalg.pinv(np.vander(np.arange(1.0 - days, 1), degree + 1, increasing=True))
        for row, weights in zip(rows, fit, strict=False):
            row.append(np.pad(weights, (RECENT_DAYS - days, 0)))
    return [np.array(row) for row in rows]


_LEVELS, _SLOPES, _BENDS = _fits()


def inputs_of(situation: Situation) -> tuple[Floats32, Floats32]:
    """The sequence (GRADES, STEPS, channels) and the summary (GRADES, values)."""
    movement = movement_of(situation)
    today, ahead = _shares(situation, movement)
    needed = _needed_rates(ahead[:, :, : len(_RATES_MM_PER_DAY)])
    sequence = _sequence(situation, movement, needed, today)
    summary = _summary(situation, movement, needed, today, ahead)
    return sequence.astype(np.float32), summary.astype(np.float32)


def is_far(summary: Floats32) -> NDArray[np.bool_]:
    """Whether every continuation of the movement falls far short of the grade."""
    return summary[:, : (len(HORIZONS_DAYS) + 1) * len(_SLOPES)].max(axis=1) < _FAR


def _shares(situation: Situation, movement: Movement) -> tuple[Floats, Floats]:
    """The worst place's share of its limit: (SPANS, GRADES, STEPS) so far, and (SPANS, GRADES,
    courses, HORIZONS_DAYS) at each steady rate, on each track's own line, and if a jump holds."""
    own = situation.daily[:, -RECENT_DAYS:] @ _SLOPES[_LINE_DAYS.index(8)]
    rates = np.vstack([np.outer(_RATES_MM_PER_DAY, movement.shape), own])
    changes = movement.correction[:, None] + rates[:, :, None] * _AHEAD_DAYS
    jump = np.outer(situation.unconfirmed, _AHEAD_DAYS > 1)
    changes = np.concatenate([changes, jump[None]])
    past = np.zeros((len(SPANS), len(GRADES), STEPS))
    ahead = np.zeros((len(SPANS), len(GRADES), len(changes), len(_JUDGED_DAYS)))
    for index, span in enumerate(SPANS):
        if places := situation.places.get(span):
            values = courses(situation, span, places.weights @ changes)
            past[index] = shares(situation, span, values[:1], _PAST_DAYS, len(GRADES)).max((1, 2))
            ahead[index] = shares(situation, span, values, _JUDGED_DAYS, len(GRADES)).max(axis=2)
    # Grades 3 and 4 latch. Grade 2, once reached, holds while the share is within the dead band.
    ahead[:, 1:] = np.maximum.accumulate(ahead[:, 1:], axis=3)
    held = np.array([[situation.grades.get(span, 1) > 1] for span in SPANS], float)
    for share in ahead[:, 0].transpose(2, 0, 1):
        held = np.maximum(share, np.minimum(held, share / situation.conventions.release_share))
        share[:] = held
    return past.clip(0, _MOST_SHARE), ahead[..., _AT_HORIZONS].clip(0)


def _needed_rates(ahead: Floats) -> Floats:
    """(SPANS, GRADES, HORIZONS_DAYS): the least steady rate at which a limit is reached."""
    reach = np.maximum.accumulate(ahead, axis=2)
    parts = (1 - reach[:, :, :-1]) / np.maximum(np.diff(reach, axis=2), 1e-9)
    return np.diff(_RATES_MM_PER_DAY) @ parts.clip(0, 1)


def _near(share: Floats) -> Floats:
    """Zero at the limit, and finest there."""
    return np.arcsinh(8 * (np.minimum(share, _MOST_SHARE) - 1)) / 2


def _against(rates: Floats, needed: Floats, doubt: Floats | float) -> Floats:
    """Zero where a rate is the needed one, and within -2 and 2."""
    return np.arcsinh(4 * (rates - needed) / (abs(rates) + needed + doubt))


def _sequence(situation: Situation, movement: Movement, needed: Floats, past: Floats) -> Floats:
    rates, noise_mm = np.diff(movement.course_mm)[-STEPS:], movement.noise_mm
    totals, quick = needed[:_TOTALS].min(axis=0), needed[_TOTALS:, :, 0].min(axis=0)
    line = _SLOPES[_LINE_DAYS.index(8)] @ movement.course_mm
    scale = abs(line) + noise_mm / 2
    own = [
        np.arcsinh(rates / scale),
        np.arcsinh((movement.course_mm[-STEPS:] - line * _PAST_DAYS) / scale) / 2,
        situation.read[:, -STEPS:].mean(axis=0),
        np.linspace(-1, 1, STEPS),
    ]
    channels = [
        *(_against(rates, each[:, None], noise_mm) for each in (*totals.T, quick)),
        _near(past[:_TOTALS].max(axis=0)),
        _near(past[_TOTALS:].max(axis=0)),
        *np.broadcast_to(np.array(own)[:, None], (len(own), len(GRADES), STEPS)),
    ]
    return np.stack(channels, axis=2)


def _summary(
    situation: Situation, movement: Movement, needed: Floats, past: Floats, ahead: Floats
) -> Floats:
    course_mm, noise_mm = movement.course_mm, movement.noise_mm
    levels, slopes, bends = (fit @ course_mm for fit in (_LEVELS, _SLOPES, _BENDS))
    gains = np.concatenate([np.zeros(len(_LINE_DAYS)), bends])
    totals, quick = needed[:_TOTALS].min(axis=0), needed[_TOTALS:, :, 0].min(axis=0)
    by_grade = [
        _against(
            np.maximum(slopes + gains * days, slopes / 4) + levels / days,
            totals[:, index, None],
            noise_mm / days,
        )
        for index, days in enumerate(HORIZONS_DAYS)
    ]
    by_grade.append(_against(slopes + gains * HORIZONS_DAYS[0], quick[:, None], noise_mm))
    # A daily rate passes its limit by a gauge's noise too.
    gaps = quick[:, None] - slopes[[1, 3, 8]] - gains[[1, 3, 8]] * HORIZONS_DAYS[0]
    by_grade.append(np.arcsinh(gaps / movement.gauge_noise_mm) / 2)
    grades = np.array(GRADES)
    still, fast, own, jump = ahead[:, :, [0, _FAST, -2, -1]].transpose(2, 3, 0, 1)
    columns = [
        *_log(needed).transpose(0, 2, 1).reshape(-1, len(GRADES)),
        *_near(past[..., -1]),
        *_near(np.vstack([*still[:, :_TOTALS], *own, fast[0, _MONTHS], fast[1, _MONTHS]])),
        *_near(np.array([jump[0, :_TOTALS].max(axis=0), jump[0, _TOTALS:].max(axis=0)])),
        *(situation.grades.get(span, 1) >= grades for span in SPANS),
        situation.grade >= grades,
        *np.eye(len(GRADES)),
    ]
    scale = abs(slopes[_LINE_DAYS.index(8)]) + noise_mm / 4
    shared = [
        *np.arcsinh(slopes / scale),
        *np.arcsinh(10 * bends / scale),
        *np.arcsinh(slopes[[1, 3, 5]] / 0.05) / 2,
        np.arcsinh(slopes[3] / noise_mm),
        np.log(noise_mm / 0.1) / 2,
        np.log(movement.gauge_noise_mm / 0.1) / 2,
        np.log(situation.step_days),
        situation.surveyed,
        min(situation.age_days / STEPS, 1),
        np.arcsinh(situation.unconfirmed @ movement.shape / (movement.shape @ movement.shape)),
        movement.shape[abs(movement.shape).argmax()] < 0,
    ]
    return np.hstack(
        [*by_grade, np.transpose(columns), np.tile(np.array(shared), (len(GRADES), 1))]
    )


def _log(rate_mm_per_day: Floats) -> Floats:
    return np.log(rate_mm_per_day + 0.01) / 2
