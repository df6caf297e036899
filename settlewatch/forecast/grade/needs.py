"""The criteria come down to one question: how fast must the movement go on to reach a grade?"""

from dataclasses import dataclass

import numpy as np

from settlewatch.domain.arrays import Floats
from settlewatch.forecast.grade.movement import Movement
from settlewatch.forecast.shares import courses, shares
from settlewatch.forecast.situation import GRADES, Situation, Span

HORIZONS_DAYS = (7, 30)
PAST_DAYS = np.arange(-27, 1)
SPANS: tuple[Span, ...] = ("size", "slow", "months", "day", "run")
TOTALS, RATES = slice(3), slice(3, None)  # of SPANS: those that add movement up, and the others

_TRIED_MM_PER_DAY = [0, 0.015, 0.04, 0.1, 0.25, 0.6, 1.5, 4, 10]
_FAST = _TRIED_MM_PER_DAY.index(1.5)
_AHEAD_DAYS = np.arange(1, max(HORIZONS_DAYS) + 1)
_JUDGED_DAYS = np.array([1, 2, 3, 4, 5, 6, 7, 12, 18, 24, 30])


@dataclass(frozen=True)
class Needs:
    """All but `past` are (HORIZONS_DAYS, SPANS, GRADES). Shares are the worst place's."""

    mm_per_day: Floats  # the least steady rate at which a limit is reached
    past: Floats  # (SPANS, GRADES, PAST_DAYS): the share of the limit
    still: Floats  # the share with no more movement,
    fast: Floats  # with much more,
    own: Floats  # at each track's own rate,
    jump: Floats  # and if an unconfirmed jump holds


def needs_of(situation: Situation, movement: Movement, own_rates: Floats) -> Needs:
    rates = np.vstack([np.outer(_TRIED_MM_PER_DAY, movement.shape), own_rates])
    steady = movement.correction[:, None] + rates[:, :, None] * _AHEAD_DAYS
    changes = np.concatenate([steady, [np.outer(situation.unconfirmed, _AHEAD_DAYS > 1)]])
    past = np.zeros((len(SPANS), len(GRADES), len(PAST_DAYS)))
    ahead = np.zeros((len(SPANS), len(GRADES), len(changes), len(_JUDGED_DAYS)))
    for index, span in enumerate(SPANS):
        if places := situation.places.get(span):
            values = courses(situation, span, places.weights @ changes)
            past[index] = shares(situation, span, values[:1], PAST_DAYS, len(GRADES)).max((1, 2))
            ahead[index] = shares(situation, span, values, _JUDGED_DAYS, len(GRADES)).max(axis=2)
    _hold(situation, ahead)
    then = ahead[..., np.searchsorted(_JUDGED_DAYS, HORIZONS_DAYS)].clip(0).transpose(2, 3, 0, 1)
    tried, (own, jump) = then[:-2], then[-2:]
    reach = np.maximum.accumulate(tried)
    parts = ((1 - reach[:-1]) / np.maximum(np.diff(reach, axis=0), 1e-9)).clip(0, 1)
    needed = np.tensordot(np.diff(_TRIED_MM_PER_DAY), parts, 1)
    return Needs(needed, past.clip(0), tried[0], tried[_FAST], own, jump)


def _hold(situation: Situation, ahead: Floats) -> None:
    """Grades 3 and 4 latch. Grade 2, once reached, holds within the dead band."""
    ahead[:, 1:] = np.maximum.accumulate(ahead[:, 1:], axis=3)
    held = np.array([[situation.grades.get(span, 1) > 1] for span in SPANS], float)
    for share in ahead[:, 0].transpose(2, 0, 1):
        held = np.maximum(share, np.minimum(held, share / situation.conventions.release_share))
        share[:] = held
