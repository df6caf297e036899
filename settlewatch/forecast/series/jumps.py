"""Spikes and steps, which say nothing of how the series goes on."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.forecast.series.history import History

_LEAST_READINGS = 7
_NEIGHBOURS = 21
_JUMP_RATIO = 10.0
_LONGEST_SPIKE = 3
_LOGGER_STEP_DAYS = 0.125


def without_jumps(history: History) -> tuple[History, float]:
    """Drop spikes, and shift the past onto the present level across each step.

    A jump at the last reading may be either. It is taken for whichever the series has had more
    of; failing that for a step, unless a logger is about to read again. The distance from the
    level chosen to the other is returned, for the interval.
    """
    jumps, rates = _find_jumps(history)
    kept, spikes = _not_in_spikes(history.value, jumps)
    if spikes:
        temperature = None if history.temperature is None else history.temperature[kept]
        history = History(history.day[kept], history.value[kept], temperature, history.confirmed)
        jumps, rates = _find_jumps(history)
    if not len(jumps):
        return history, 0.0
    changes = np.diff(history.value)
    changes[jumps] = rates * np.diff(history.day)[jumps]
    level = other = history.value[-1]
    if jumps[-1] == len(changes) - 1 and not history.confirmed:
        other = history.value[-2] + changes[-1]
        if len(jumps) - 1 < spikes + (history.step_days <= _LOGGER_STEP_DAYS):
            level, other = other, level
    value = level - np.append(changes[::-1].cumsum()[::-1], 0)
    return replace(history, value=value), float(other - level)


def _find_jumps(history: History) -> tuple[Indices, Floats]:
    """The changes that are far beyond their neighbours, and the usual rate a day about each."""
    changes, intervals = np.diff(history.value), np.diff(history.day)
    if len(history.day) < _LEAST_READINGS or not changes.any():
        return np.zeros(0, int), np.zeros(0)
    sizes = np.abs(changes) / np.maximum(intervals / np.median(intervals), 1)
    moving = sizes[sizes > 0]
    # A coarse gauge stands still between its counts; one count is no jump.
    floor = np.partition(moving, len(moving) // 4)[len(moving) // 4] if len(moving) > 4 else 0.0
    suspects = np.flatnonzero(sizes > _JUMP_RATIO * floor)
    width = min(_NEIGHBOURS, len(sizes))
    starts = np.clip(suspects - width // 2, 0, len(sizes) - width)
    usual = np.sort(sliding_window_view(sizes, width)[starts])[:, min(width * 4 // 5, width - 3)]
    # A change with a like one beside it is fast movement, which the models must see.
    padded = np.concatenate([[0], changes, [0]])
    beside = np.maximum(*(padded[suspects + side] * np.sign(changes[suspects]) for side in (0, 2)))
    found = (sizes[suspects] > _JUMP_RATIO * usual) & (beside < 0.3 * np.abs(changes[suspects]))
    rates = np.sort(sliding_window_view(changes / intervals, width)[starts[found]])[:, width // 2]
    return suspects[found], rates


def _not_in_spikes(value: Floats, jumps: Indices) -> tuple[np.ndarray, int]:
    """Which readings to keep, and the number of spikes: jumps that the next one soon undoes."""
    kept, spikes = np.ones(len(value), bool), 0
    for out, back in zip(jumps[:-1].tolist(), jumps[1:].tolist(), strict=True):
        undone = abs(value[back + 1] - value[out]) < 0.3 * abs(value[out + 1] - value[out])
        if kept[out] and back - out <= _LONGEST_SPIKE and undone:
            kept[out + 1 : back + 1] = False
            spikes += 1
    return kept, spikes
