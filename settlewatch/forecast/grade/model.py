"""The chances of the coming grades. This runs in numpy, without torch."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from settlewatch.domain.arrays import Floats32, Integers
from settlewatch.forecast.daily_building import GRADES, DailyBuilding
from settlewatch.forecast.grade.examples import Examples
from settlewatch.forecast.grade.inputs import inputs_of
from settlewatch.forecast.recurrent import run_network

type Weights = Mapping[str, Floats32]

_DAYS_AT_ONCE = 256


@dataclass(frozen=True)
class Coming:
    probabilities: Floats32  # (HORIZONS_DAYS, grades 1 to 4)
    attention: Floats32  # on each past day when judging the next grade up; empty at grade 4


def coming_grade(weights: Weights, building: DailyBuilding) -> Coming:
    logits, attention = run_network(weights, *inputs_of(building))
    at_least = from_logits(logits[None], np.array([building.floor]))[0]
    bounds = np.pad(at_least, ((1, 1), (0, 0)), constant_values=((1, 0), (0, 0)))
    next_up = attention[building.grade - 1 : building.grade].ravel()
    return Coming((bounds[:-1] - bounds[1:]).T, next_up)


def chances(weights: Weights, examples: Examples) -> Floats32:
    """(days, GRADES, HORIZONS_DAYS): the chance of each grade or a worse one."""
    parts = [slice(at, at + _DAYS_AT_ONCE) for at in range(0, len(examples), _DAYS_AT_ONCE)]
    logits = [
        run_network(weights, *map(np.concatenate, (examples.sequence[at], examples.summary[at])))[0]
        for at in parts
    ]
    shape = len(examples), len(GRADES), -1
    return from_logits(np.concatenate(logits).reshape(shape), examples.floor)


def from_logits(logits: Floats32, floor: Integers) -> Floats32:
    """No grade is less likely than a worse one, and what is latched is certain."""
    at_least = np.where((floor[:, None] >= GRADES)[:, :, None], 1, 0.5 + 0.5 * np.tanh(logits / 2))
    return np.maximum.accumulate(at_least[:, ::-1], axis=1)[:, ::-1]
